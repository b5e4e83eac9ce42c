"""The GPU vendors."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Vendor:
    name: str
    arch_prefix: str
    compiler: str
    """Its `--version` is a target's default `identify`."""
    gpu_tools: tuple[str, ...]
    """The programs that read its GPUs, best first. Each has a reader in `runner/box/gpu`."""
    device_files: str
    """A pattern for the files that a process must open to use one of its GPUs."""
    brands: tuple[str, ...]
    """Words in its GPUs' names, in lower case."""
    code_signs: tuple[bytes, ...]
    """Bytes that only a file with compiled code for its GPUs holds."""

    # What `train init` writes.
    usual_arch: str
    toolkit: str
    source_folder: str
    cmake_arch: str


_NVIDIA = Vendor(
    name="nvidia",
    arch_prefix="sm_",
    compiler="nvcc",
    gpu_tools=("nvidia-smi",),
    device_files=r"/dev/(?:nvidia|nvgpu|nvhost|dxg)",
    brands=("nvidia",),
    code_signs=(b"__device_stub_", b"\n.target sm_", b"\x00.nv.info."),
    usual_arch="sm_90",
    toolkit="/usr/local/cuda",
    source_folder="src/cuda",
    cmake_arch='-DCMAKE_CUDA_ARCHITECTURES="${TRAIN_ARCH#sm_}"',
)
_AMD = Vendor(
    name="amd",
    arch_prefix="gfx",
    compiler="hipcc",
    gpu_tools=("amd-smi", "rocm-smi"),
    device_files=r"/dev/(?:kfd|dri/|dxg)",
    brands=("amd", "radeon"),
    code_signs=(b"amdgcn-amd-amdhsa-", b"\x00.hip_fatbin\x00"),
    usual_arch="gfx942",
    toolkit="/opt/rocm",
    source_folder="src/hip",
    cmake_arch='-DCMAKE_HIP_ARCHITECTURES="$TRAIN_ARCH"',
)
VENDORS = {vendor.name: vendor for vendor in (_NVIDIA, _AMD)}
