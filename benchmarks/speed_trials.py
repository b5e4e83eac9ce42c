"""How often `speed` is right, on simulated starts, through the product's own rules."""

import random
from collections import Counter
from statistics import median

from orchestrator.contract.limits import Expect
from orchestrator.verdict.speeds import Trial, has_moved

GATES = 2000
EXPECT: Expect = {
    **{f"rate_{number}": {"max_drop": "3%", "same_host": True} for number in range(6)},
    **{f"time_{number}": {"max_rise": "3%", "same_host": True} for number in range(4)},
}


def outcome(chance: random.Random, noise: float, loss: float, shared: float = 0) -> tuple[str, int]:
    """The answer, and the starts of the stack. One metric has the loss. `shared` of the variance is common to all."""
    slowed = chance.choice(list(EXPECT))

    def start(loss: float) -> dict[str, float]:
        common = chance.gauss(0, noise * shared**0.5)
        speeds = {
            name: chance.lognormvariate(common, noise * (1 - shared) ** 0.5) * (1 - loss * (name == slowed))
            for name in EXPECT
        }
        return {name: speed if name.startswith("rate") else 1 / speed for name, speed in speeds.items()}

    ours = [start(loss)]
    if not has_moved(ours[0], start(0), EXPECT, is_wary=True):
        return "same", 1
    control = [start(0)]
    answer = "more" if has_moved(ours[0], control[0], EXPECT, is_wary=True) else "same"
    while answer == "more":
        ours.append(start(loss))
        control.append(start(0))
        answer = Trial(ours, control, EXPECT).answer
    return answer, len(ours)


def main() -> None:
    print("| Noise | Shared | True loss | Same | Slower | Too noisy | Median starts |\n|---|---|---|---|---|---|---|")
    for noise, loss in ((0.003, 0), (0.003, 0.05), (0.01, 0), (0.01, 0.05), (0.2, 0), (0.2, 0.5)):
        for shared in (0, 0.9):
            chance = random.Random(1)
            found = [outcome(chance, noise, loss, shared) for _ in range(GATES)]
            answers = Counter(answer for answer, _ in found)
            shares = " | ".join(f"{answers[word] / GATES:.1%}" for word in ("same", "slower", "noisy"))
            print(f"| {noise:.1%} | {shared:.0%} | {loss:.0%} | {shares} | {median(n for _, n in found):g} |")


if __name__ == "__main__":
    main()
