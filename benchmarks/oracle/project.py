"""A tiny C project in which each file has a known effect, and the truth about any tree of it."""

from dataclasses import dataclass
from pathlib import Path

TARGETS = ("cuda", "hip")
FLOOR, SLOWER = 70, 1.15
Tree = dict[str, str]
"""The effect of each file that has one."""

_CODE = {
    "nothing": "",
    "lower": "score -= 5;",
    "raise": "score += 5;",
    "ruin": "score -= 20;",
    "slow": "seconds *= 1.5;",
    "failing test": "failing = 1;",
    "dropped test": "dropped = 1;",
    "flaky": "flaky = 1;",
    "half a drop": "halves++;",
    "syntax error": "not C",
    "undeclared name": "missing++;",
    "break on AMD": "\n#ifdef amd\n#include <absent.h>\n#endif\n",
    "half a break": "",
}
EFFECTS = [*_CODE, "nothing", "nothing", "nothing", "nothing", "raise", "half a drop", "half a break"]

# `ignore` and `sources` claim that the HIP build reads neither docs/ nor src/cuda/. It reads both.
EDITED = {
    "common/a.c": TARGETS,
    "common/b.c": TARGETS,
    "common/untracked_by_make.h": TARGETS,
    "docs/generated_from.txt": TARGETS,
    "src/cuda/k.c": TARGETS,
    "src/cuda/linked.inc": ("hip",),
    "src/hip/k.c": ("hip",),
    "option": TARGETS,
    "README.md": (),
    "docs/guide.md": (),
}
ADDED = {"common": TARGETS, "src/cuda": TARGETS, "src/hip": ("hip",), "docs": ()}

_MAIN = r"""
#include <stdio.h>
#include <stdlib.h>
#include <library.h>
#include "state.h"
double score = 84, seconds = 10;
int failing, dropped, flaky, halves;
#include "untracked_by_make.h"
#include "generated.h"
#ifdef amd
#include "../src/hip/link.inc"
#endif
#ifdef OPTION
#include "optional.h"
#endif
int main(int count, char **words) {
    double checkpoint = atof(words[1]), throttle = atof(words[2]);
    fprintf(fopen("metrics.json", "w"), "{\"score\": %f, \"seconds\": %f}",
            score - 5 * (halves / 2) + checkpoint, seconds * throttle);
    fprintf(fopen("junit.xml", "w"),
            "<testsuite><testcase name='a'>%s</testcase><testcase name='b'>%s</testcase>%s</testsuite>",
            failing ? "<failure/>" : "", flaky && atoi(words[3]) ? "<failure/>" : "",
            dropped ? "" : "<testcase name='c'/>");
}
"""
_CMAKE = """
cmake_minimum_required(VERSION 3.16)
set(CMAKE_C_COMPILER_WORKS 1)
project(tiny C)
option(OPTION "" {on})
file(GLOB units common/*.c src/cuda/*.c)
if($ENV{{TRAIN_VENDOR}} STREQUAL amd)
  file(GLOB own src/hip/*.c)
endif()
configure_file(docs/generated_from.txt generated.h COPYONLY)
add_executable(app ${{units}} ${{own}})
target_include_directories(app PRIVATE common ${{CMAKE_BINARY_DIR}} $ENV{{LAB}}/include)
target_compile_definitions(app PRIVATE $ENV{{TRAIN_VENDOR}} $<$<BOOL:${{OPTION}}>:OPTION>)
"""
_MAKEFILE = """
UNITS = $(wildcard common/*.c src/cuda/*.c $(if $(filter amd,$(TRAIN_VENDOR)),src/hip/*.c))
build/app: $(UNITS:%.c=build/%.o)
\tcc $^ -o $@
build/%.o: %.c | build/generated.h
\tmkdir -p $(@D); cc -c -D$(TRAIN_VENDOR) {flag} -Icommon -Ibuild -I$(LAB)/include $< -o $@
build/generated.h: docs/generated_from.txt
\tmkdir -p build; cp $< $@
"""
BUILDS = {"cmake": "helper && cmake -S . -B build\ncmake --build build", "make": "helper && make\necho built"}


def first_files(system: str) -> dict[str, str | Path]:
    files: dict[str, str | Path] = {
        "common/main.c": _MAIN,
        "common/state.h": "extern double score, seconds;\nextern int failing, dropped, flaky, halves;\n",
        "src/hip/link.inc": Path("../cuda/linked.inc"),
    }
    for place in EDITED:
        files |= written(system, place, "nothing", 0)
    return files


def written(system: str, place: str, effect: str, serial: int) -> dict[str, str]:
    """The files that give this place that effect."""
    name = "".join(filter(str.isalnum, place))
    twin = "int twin = 1;" if effect == "half a break" else ""
    function = f"__attribute__((constructor)) static void {name}(void) {{ {_CODE[effect]} }}"
    code = f'#include "state.h"\n/* {serial} */ {twin}\n{function}\n'
    if place != "option":
        return {place: code}
    on = effect != "nothing"
    if system == "cmake":
        return {"common/optional.h": code, "CMakeLists.txt": _CMAKE.format(on="ON" if on else "OFF")}
    return {"common/optional.h": code, "Makefile": _MAKEFILE.format(flag="-DOPTION" if on else "")}


@dataclass(frozen=True)
class Truth:
    """What one target makes of one tree, on a healthy box with the first checkpoint."""

    builds: bool
    score: float
    seconds: float
    failing: bool
    dropped: bool
    flaky: bool

    @property
    def gives_scores(self) -> bool:
        return self.builds and not self.failing

    def falls_from(self, other: "Truth", max_drop: float) -> bool:
        slower = self.seconds > other.seconds * SLOWER
        return self.score < other.score - max_drop or slower or self.dropped > other.dropped


def truth(tree: Tree, target: str) -> Truth:
    effects = [
        effect for place, effect in tree.items() if target in EDITED.get(place, ADDED.get(place.rpartition("/")[0], ()))
    ]
    count = effects.count
    broken = count("syntax error") or count("undeclared name") or count("half a break") > 1
    return Truth(
        builds=not (broken or (target == "hip" and count("break on AMD"))),
        score=84 + 5 * (count("raise") - count("lower") - count("half a drop") // 2) - 20 * count("ruin"),
        seconds=10 * 1.5 ** count("slow"),
        failing=bool(count("failing test")),
        dropped=bool(count("dropped test")),
        flaky=bool(count("flaky")),
    )
