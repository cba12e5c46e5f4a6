"""Each public report behind docs/appendix/quirks.md, replayed: the reported set-up, a sibling of
the same family, and a neighbour just outside the rule."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import pytest

RULE_FILE = Path(__file__).parents[2] / "src/select/quirks.ini"
RULES = set(re.findall(r"^\[(.+)\]$", RULE_FILE.read_text(), re.MULTILINE))

AMD, NVIDIA, INTEL, QUALCOMM, ARM = 0x1002, 0x10DE, 0x8086, 0x5143, 0x13B5
LINUX, WINDOWS, MACOS, ANDROID = "linux", "windows", "macos", "android"
IGPU = {"type": "integrated", "pci": "0000:00:02.0"}


def route(backend, vendor_id, device, driver, **fields):
    card = {"type": "discrete", "pci": "0000:03:00.0", "vendor_id": vendor_id}
    return {"backend": backend, "device": device, "driver": driver, **card, **fields}


def vulkan(vendor_id, driver_id):
    def make(device, driver=None, **fields):
        return route("vulkan", vendor_id, device, driver, driver_id=driver_id, **fields)

    return make


def opencl(vendor_id, platform):
    def make(device, driver=None, **fields):
        return route("opencl", vendor_id, device, driver, platform=platform, **fields)

    return make


def cuda(device, capability, driver=None):
    return route("cuda", NVIDIA, device, driver, compute_capability=capability)


amd_vk, amdvlk, radv, amd_molten = (vulkan(AMD, number) for number in (1, 2, 3, 14))
nvidia_vk, intel_vk, anv = vulkan(NVIDIA, 4), vulkan(INTEL, 5), vulkan(INTEL, 6)
adreno_vk, turnip, mali_vk = vulkan(QUALCOMM, 8), vulkan(QUALCOMM, 18), vulkan(ARM, 9)
amd_cl, rusticl = opencl(AMD, "AMD Accelerated Parallel Processing"), opencl(AMD, "rusticl")
nvidia_cl, intel_cl = opencl(NVIDIA, "NVIDIA CUDA"), opencl(INTEL, "Intel(R) OpenCL Graphics")
clover, apple_cl = opencl(AMD, "Clover"), opencl(0x1024500, "Apple")


def amd_build(device, build):
    return amd_cl(device, platform_version=f"OpenCL 2.1 AMD-APP ({build})")


def adrenalin(device, release, **fields):
    return amd_vk(device, "2.0.388", driver_info=f"{release} (LLPC)", **fields)


def adreno_cl(compiler):
    driver = f"OpenCL 3.0 QUALCOMM build: 0676.73 Compiler {compiler}"
    return opencl(QUALCOMM, "QUALCOMM Snapdragon(TM)")("QUALCOMM Adreno(TM)", driver)


def pocl(version, llvm):
    platform_version = f"OpenCL 1.2 pocl {version}, None+Asserts, LLVM {llvm}, RELOC"
    make = opencl(INTEL, "Portable Computing Language")
    return make("pthread-Intel(R) Core(TM) i7", type="cpu", platform_version=platform_version)


def on12(vendor_id, device):
    return opencl(vendor_id, "OpenCLOn12")(device, "1.1.0", pci=None)


def dozen(vendor_id, device, **fields):
    return vulkan(vendor_id, 23)(f"Microsoft Direct3D12 ({device})", "24.1.0", pci=None, **fields)


@dataclass(frozen=True)
class Outcome:
    verdict: str = "ok"
    disabled: tuple = ()
    rules: tuple = ()

    def __add__(self, other):
        verdict = other.verdict if self.verdict == "ok" else self.verdict
        return Outcome(verdict, self.disabled + other.disabled, self.rules + other.rules)


def demoted(rule):
    return Outcome("demoted", rules=(rule,))


def blocked(rule):
    return Outcome("blocked", rules=(rule,))


def without(feature, rule):
    return Outcome(disabled=(feature,), rules=(rule,))


OK = Outcome()
RDNA_CL = demoted("amd-rdna-opencl")
RDNA1_2020 = blocked("amd-rdna1-opencl-windows-2020") + RDNA_CL
APU_F16 = without("f16", "amd-vega-apu-opencl-f16")
EMULATED = without("matrix", "amd-vulkan-emulated-matrix")
OLD_AMD_VK = EMULATED + without("subgroup", "amd-vulkan-half-shuffle")
AMDVLK_CAP = Outcome(rules=("amd-amdvlk-allocation",))
AMPERE_575 = without("matrix2", "nvidia-ampere-vulkan-575-matrix2")
INTEL_8509 = without("subgroup", "intel-vulkan-windows-8509")
XE2_MATRIX = without("matrix", "intel-xe2-vulkan-windows-matrix")
ADRENALIN_26_5 = without("matrix", "amd-vulkan-adrenalin-26-5")
NO_TENSOR_CORES = without("matrix", "nvidia-turing-without-tensor-cores")
BEFORE_XE2 = without("matrix", "intel-vulkan-matrix-before-xe2")
GEN9_VK = without("subgroup", "intel-gen9-vulkan-subgroup") + BEFORE_XE2
DG1 = without("async", "intel-dg1-vulkan-async") + BEFORE_XE2
GEN7_CL = demoted("intel-gen7-opencl-windows")
UNKNOWN = Outcome("demoted")
OLD_APPLE = demoted("apple-opencl-old")
ADRENO_VK = demoted("adreno-vulkan-compiler") + without("matrix", "adreno-vulkan-matrix")
DOZEN = demoted("d3d12-vulkan")
BAD_BUILD = blocked("amd-gpu-pro-opencl-bad-builds")
OLD_INTEL_MAC = blocked("apple-opencl-old-intel") + OLD_APPLE

A770, B70 = "Intel(R) Arc(TM) A770 Graphics", "Intel(R) Arc(TM) Pro B70 Graphics"
IRIS_655 = "Intel(R) Iris(TM) Plus Graphics 655"
NAVI21 = "AMD Radeon RX 6900 XT (RADV NAVI21)"
X1 = "Snapdragon(R) X Plus - X1P64100 - Qualcomm(R) Adreno(TM) GPU"

# fmt: off
WITH_A_RULE = {
    "amd-rdna2-opencl-power-off": [
        (LINUX, amd_build("gfx1030", "3513.0"), RDNA_CL),
        (WINDOWS, amd_cl("gfx1031", "3516.0 (PAL,LC)"), RDNA_CL),
        (LINUX, amd_cl("gfx906:sramecc+:xnack-", "3513.0 (HSA1.1,LC)"), OK),
    ],
    "nvidia-fermi-cuda8-device-properties": [
        (WINDOWS, cuda("GeForce 610M", "2.1", "391.35"), demoted("nvidia-fermi-cuda")),
        (LINUX, cuda("Tesla M2090", "2.0", "390.157"), demoted("nvidia-fermi-cuda")),
        (WINDOWS, cuda("GeForce GT 730", "3.5", "391.35"), OK),
    ],
    "amd-rdna1-opencl-windows-2020": [
        (WINDOWS, amd_build("gfx1010", "3004.8"), RDNA1_2020),
        (WINDOWS, amd_cl("gfx1012", "2906.10 (PAL,LC)"), RDNA1_2020),
        (WINDOWS, amd_cl("gfx1010", "3188.4 (PAL,LC)"), RDNA1_2020),
        (WINDOWS, amd_cl("gfx1010", "3224.5 (PAL,LC)"), RDNA_CL),
        (WINDOWS, amd_cl("gfx1030", "3188.4 (PAL,LC)"), RDNA_CL),
        (WINDOWS, amd_cl("gfx1010"), RDNA_CL),
        (LINUX, amd_cl("gfx1010", "3004.6 (PAL,LC)"), RDNA_CL),
    ],
    "amd-rdna1-rocm-6-0-compiler-assert": [
        (LINUX, amd_cl("AMD Radeon RX 5700 XT", platform_version="OpenCL 2.1 AMD-APP.dbg (3602.0)"),
         RDNA_CL),
        (LINUX, amd_cl("gfx1103", "3602.0 (HSA1.1,LC)"), RDNA_CL),
        (LINUX, amd_cl("gfx90a:sramecc+:xnack-", "3602.0 (HSA1.1,LC)"), OK),
    ],
    "amd-rdna3-opencl-windows-late-wrong-result": [
        (WINDOWS, amd_build("gfx1100", "3570.0"), RDNA_CL),
        (WINDOWS, amd_cl("gfx1102", "3652.0 (PAL,LC)"), RDNA_CL),
        (WINDOWS, adrenalin("AMD Radeon RX 7900 GRE", "23.7.2"), OK),
    ],
    "amd-rdna4-rocm-opencl-page-fault": [
        (LINUX, amd_cl("gfx1201", "3581.0 (HSA1.1, LC)"), RDNA_CL),
        (LINUX, amd_cl("gfx1200", "3649.0 (HSA1.1,LC)"), RDNA_CL),
        (LINUX, rusticl("AMD Radeon RX 9070 XT (radeonsi, gfx1201)", "26.1.4"), OK),
    ],
    "amd-gfx90c-opencl-fp16": [
        (WINDOWS, amd_cl("gfx90c"), APU_F16),
        (WINDOWS, amd_cl("gfx902", "3444.0 (PAL,HSAIL)"), APU_F16),
        (WINDOWS, amd_cl("gfx900", "3444.0 (PAL,HSAIL)"), OK),
    ],
    "amd-apu-rocm-opencl-memory-fault": [
        (LINUX, amd_cl("gfx902:xnack-"), demoted("amd-vega-apu-rocm") + APU_F16),
        (LINUX, amd_cl("gfx90c", "3513.0 (HSA1.1,LC)"), demoted("amd-vega-apu-rocm") + APU_F16),
        (LINUX, amd_cl("gfx900:xnack-", "3513.0 (HSA1.1,LC)"), OK),
    ],
    "amd-polaris-opencl-windows-pbkdf2": [
        (WINDOWS, amd_cl("Ellesmere", "2766.5"), demoted("amd-gcn-opencl-windows-2018")),
        (WINDOWS, amd_cl("gfx900", "2766.5 (PAL,HSAIL)"), demoted("amd-gcn-opencl-windows-2018")),
        (WINDOWS, amd_cl("Ellesmere", "2671.3"), OK),
        (WINDOWS, amd_cl("Ellesmere", "2841.5"), OK),
    ],
    "amd-amdgpu-pro-opencl-blocked-builds": [
        (LINUX, amd_cl("Ellesmere", "2236.5"), BAD_BUILD),
        (LINUX, amd_cl("Fiji", "2264.10"), BAD_BUILD),
        (LINUX, amd_build("Hawaii", "2348.3"), BAD_BUILD),
        (LINUX, amd_cl("Hawaii", "1912.5 (VM)"), blocked("amd-opencl-linux-too-old")),
        (WINDOWS, amd_cl("Hawaii", "1445.5 (VM)"), blocked("amd-opencl-windows-too-old")),
        (LINUX, amd_cl("Hawaii", "2117.7 (VM)"), OK),
        (LINUX, amd_cl("Ellesmere", "2416.3"), OK),
        (LINUX, amd_cl("gfx803", "1.1 (HSA,LC)"), OK),
        (LINUX, amd_cl("Ellesmere"), OK),
        (WINDOWS, amd_cl("Hawaii", "1573.4 (VM)"), OK),
        (WINDOWS, amd_cl("Ellesmere", "2348.3"), OK),
    ],
    "amd-gcn1-amdgpu-pro-opencl-wrong-result": [
        (LINUX, amd_cl("Tahiti", "2639.3"), demoted("amd-gcn1-opencl-linux")),
        (LINUX, amd_cl("Oland", "3224.4"), demoted("amd-gcn1-opencl-linux")),
        (LINUX, amd_cl("Bonaire", "2639.3"), OK),
        (WINDOWS, amd_cl("Tahiti", "2639.3"), OK),
    ],
    "mesa-clover-opencl-build-failure": [
        (LINUX, clover("Radeon RX 570 Series (POLARIS10, DRM 3.39.0)", "20.2.3"),
         blocked("mesa-clover")),
        (LINUX, clover("AMD Radeon RX 5600 XT (NAVI10)", "21.0.3"), blocked("mesa-clover")),
        (LINUX, opencl(INTEL, "Intel Gen OCL Driver")("Intel(R) HD Graphics"), blocked("beignet")),
        (LINUX, rusticl("Radeon RX 570 Series (polaris10)", "25.0.7"), OK),
    ],
    "mesa-rusticl-23-3-wrong-result": [
        (LINUX, rusticl("AMD Radeon RX 6650 XT", "23.3.2-arch1.2"), demoted("mesa-rusticl-23")),
        (LINUX, rusticl("AMD Radeon RX 7900 XTX", "23.1.4"), demoted("mesa-rusticl-23")),
        (LINUX, rusticl("AMD Radeon RX 6650 XT", "24.0.0"), OK),
    ],
    "amd-windows-vulkan-fp16-subgroup-shuffle": [
        (WINDOWS, adrenalin("AMD Radeon RX 6900 XT", "26.3.1"), OLD_AMD_VK),
        (WINDOWS, amd_vk("AMD Radeon(TM) Graphics", device_id=0x1638), OLD_AMD_VK),
        (WINDOWS, adrenalin("AMD Radeon RX 7600", "26.3.1"), OK),
        (LINUX, radv(NAVI21, "26.1.4"), OK),
    ],
    "amd-vulkan-coopmat-advertised-without-hardware": [
        (WINDOWS, amd_vk("AMD Radeon RX 5700 XT"), OLD_AMD_VK),
        (LINUX, amdvlk("AMD Radeon RX 6800"), EMULATED + AMDVLK_CAP),
        (LINUX, amdvlk("AMD Radeon RX 7800 XT"), AMDVLK_CAP),
    ],
    "amd-windows-vulkan-adrenalin-26-5-crash": [
        (WINDOWS, adrenalin("AMD Radeon RX 9070 XT", "26.5.1"), ADRENALIN_26_5),
        (WINDOWS, adrenalin("AMD Radeon RX 7900 XTX", "26.5.2"), ADRENALIN_26_5),
        (WINDOWS, adrenalin("AMD Radeon RX 9070 XT", "26.6.1"), ADRENALIN_26_5),
        (WINDOWS, amd_vk("AMD Radeon RX 9070 XT", "2.0.388"), ADRENALIN_26_5),
        (WINDOWS, adrenalin("AMD Radeon RX 9070 XT", "26.3.1"), OK),
    ],
    "amd-amdvlk-2-gib-allocation-limit": [
        (LINUX, amdvlk("Radeon 8060S Graphics"), AMDVLK_CAP),
        (LINUX, amdvlk("AMD Radeon RX 9070"), AMDVLK_CAP),
        (LINUX, radv("Radeon 8060S Graphics (RADV GFX1151)"), OK),
    ],
    "moltenvk-amd-subgroup-wrong-result": [
        (MACOS, amd_molten("AMD Radeon RX 5700 XT", "1.4.1"),
         without("subgroup", "amd-moltenvk-subgroup")),
        (MACOS, amd_molten("AMD Radeon Pro 580", "1.2.9"),
         without("subgroup", "amd-moltenvk-subgroup")),
        (MACOS, vulkan(0x106B, 14)("Apple M1", "1.4.1"), OK),
    ],
    "nvidia-fermi-no-vulkan": [
        (WINDOWS, nvidia_vk("GeForce GT 635M", "368.22", device_id=0x0DE3),
         blocked("nvidia-fermi-vulkan")),
        (LINUX, nvidia_vk("GeForce GT 730", device_id=0x0F02), blocked("nvidia-fermi-vulkan")),
        (LINUX, nvidia_vk("GeForce GT 730", device_id=0x1287), OK),
        (LINUX, nvidia_vk("GeForce GT 730"), UNKNOWN),
    ],
    "nvidia-turing-without-tensor-cores": [
        (WINDOWS, cuda("NVIDIA GeForce GTX 1660", "7.5", "511.79"), NO_TENSOR_CORES),
        (LINUX, nvidia_vk("NVIDIA GeForce GTX 1650 Ti", "580.95"), NO_TENSOR_CORES),
        (LINUX, nvidia_cl("Quadro T1000", compute_capability="7.5"), NO_TENSOR_CORES),
        *((LINUX, cuda(name, "7.5"), NO_TENSOR_CORES) for name in (
            "NVIDIA GeForce MX450", "NVIDIA GeForce MX550", "NVIDIA T400 4GB", "NVIDIA T600",
            "NVIDIA T550 Laptop GPU", "NVIDIA T1200 Laptop GPU", "Quadro T2000 with Max-Q Design")),
        *((LINUX, cuda(name, "7.5"), OK) for name in (
            "Tesla T4", "Tesla T40 24 GB", "Tesla T10", "Quadro RTX 4000", "GeForce RTX 2060")),
        (LINUX, cuda("NVIDIA GeForce MX570", "8.6"), OK),
        (LINUX, cuda("NVIDIA RTX 2000 Ada Generation", "8.9"), OK),
    ],
    "nvidia-ampere-vulkan-coopmat2-nan": [
        (LINUX, nvidia_vk("NVIDIA GeForce RTX 3090 Ti", "575.64"), AMPERE_575),
        (LINUX, nvidia_vk("NVIDIA GeForce RTX 3060", "575.57.08"), AMPERE_575),
        (LINUX, nvidia_vk("NVIDIA GeForce RTX 3090 Ti", "580.95"), OK),
        (LINUX, nvidia_vk("NVIDIA GeForce RTX 4090", "575.64"), OK),
        (LINUX, cuda("NVIDIA GeForce RTX 3090 Ti", "8.6", "575.64"), OK),
    ],
    "intel-windows-opencl-6881-crash": [
        (WINDOWS, intel_cl(A770, "32.0.101.6881"), demoted("intel-opencl-windows-6881")),
        (WINDOWS, intel_cl("Intel(R) Iris(R) Xe Graphics", "32.0.101.6913"),
         demoted("intel-opencl-windows-6881")),
        (WINDOWS, intel_cl(A770, "32.0.101.6556"), OK),
        (WINDOWS, intel_cl(A770, "32.0.101.7026"), OK),
    ],
    "intel-windows-vulkan-8509-8860-crash": [
        (WINDOWS, intel_vk("Intel(R) Arc(TM) B390 GPU", "101.8509"), INTEL_8509),
        (WINDOWS, intel_vk(A770, "32.0.101.8859"), INTEL_8509 + BEFORE_XE2),
        (WINDOWS, intel_vk(A770, "101.8508"), BEFORE_XE2),
        (WINDOWS, intel_vk(A770, "101.8860"), BEFORE_XE2),
    ],
    "intel-windows-vulkan-coopmat-tdr": [
        (WINDOWS, intel_vk(B70, "101.8826"), XE2_MATRIX + INTEL_8509),
        (WINDOWS, intel_vk("Intel(R) Arc(TM) B580 Graphics", "101.8860"), OK),
        (WINDOWS, intel_vk("Intel(R) Arc(TM) 140V GPU (16GB)", "101.6556"), XE2_MATRIX),
        (WINDOWS, intel_vk(B70, "101.8331"), XE2_MATRIX),
        (LINUX, anv(B70, "26.1.4"), OK),
    ],
    "intel-vulkan-coopmat-slow-before-xe2": [
        (LINUX, anv("Intel(R) Arc(tm) A770 Graphics (DG2)", "24.2.8"), BEFORE_XE2),
        (WINDOWS, intel_vk("Intel(R) Arc(TM) Graphics", "101.8860", device_id=0x7D55), BEFORE_XE2),
        (WINDOWS, intel_vk("Intel(R) Arc(TM) 140T GPU (16GB)", "101.8860"), BEFORE_XE2),
        (WINDOWS, intel_vk("Intel(R) Arc(TM) B390 GPU", "101.8860"), OK),
    ],
    "intel-gen7-opencl-windows-reset": [
        (WINDOWS, intel_cl("Intel(R) HD Graphics 4400", "9.18.10.3324"), GEN7_CL),
        (WINDOWS, intel_cl("Intel(R) HD Graphics 4000", "10.18.10.4358"), GEN7_CL),
        (WINDOWS, intel_cl("Intel(R) HD Graphics 5500", "20.19.15.4531"), OK),
    ],
    "intel-anv-dg1-async-wrong-result": [
        (LINUX, anv("Intel(R) Iris(R) Xe Graphics (DG1)"), DG1),
        (LINUX, anv("Intel(R) Iris(R) Xe MAX Graphics (DG1)"), DG1),
        (LINUX, anv("Intel(R) Iris(R) Xe Graphics (TGL GT2)"), BEFORE_XE2),
    ],
    "intel-gen9-vulkan-fp16-subgroup-broadcast": [
        (LINUX, anv("Intel(R) UHD Graphics", device_id=0x9BC4), GEN9_VK),
        (WINDOWS, intel_vk("Intel(R) HD Graphics 530", "101.2111"), GEN9_VK),
        (LINUX, anv("Intel(R) UHD Graphics", device_id=0x8A56), BEFORE_XE2),
    ],
    "apple-opencl-intel-gpu-wrong-result": [
        (MACOS, apple_cl(IRIS_655, "1.2(Aug 14 2018 19:16:17)"), OLD_INTEL_MAC),
        (MACOS, apple_cl("HD Graphics 4000", "1.2(Sep 11 2022 01:00:00)"), OLD_INTEL_MAC),
        (MACOS, apple_cl("AMD Radeon Pro 580 Compute Engine", "1.2 (Jun  8 2020 17:36:15)"),
         OLD_APPLE),
        (MACOS, apple_cl(IRIS_655, "1.2(Sep 30 2022 01:38:14)"), OK),
    ],
    "adreno-vulkan-pipeline-compile-failure": [
        (ANDROID, adreno_vk("Adreno (TM) 830", "512.800.0"), ADRENO_VK),
        (ANDROID, adreno_vk("Adreno (TM) 740", "512.676.0"), ADRENO_VK),
        (LINUX, turnip("Turnip Adreno (TM) 740", "25.0.7"), OK),
    ],
    "adreno-vulkan-old-driver-fp16": [
        (ANDROID, adreno_vk("Adreno (TM) 540", "512.384.0"),
         ADRENO_VK + without("f16", "adreno-vulkan-old-f16")),
        (ANDROID, adreno_vk("Adreno (TM) 630", "512.415.0"),
         ADRENO_VK + without("f16", "adreno-vulkan-old-f16")),
        (ANDROID, adreno_vk("Adreno (TM) 630", "512.502.0"), ADRENO_VK),
    ],
    "adreno-opencl-e031-miscompile": [
        (ANDROID, adreno_cl("E031.41.03.62"), demoted("adreno-opencl-e031")),
        (ANDROID, adreno_cl("E031.38.01.10"), demoted("adreno-opencl-e031")),
        (ANDROID, adreno_cl("E031.45.02.11"), OK),
        (WINDOWS, adreno_cl("DX.18.05.00"), OK),
    ],
    "mali-vulkan-16-bit-storage": [
        (ANDROID, mali_vk("Mali-G71", api_version="1.0.61"), without("f16", "mali-vulkan-old-f16")),
        (ANDROID, route("vulkan", ARM, "Mali-T880", None, api_version="1.0.26"),
         without("f16", "mali-vulkan-old-f16")),
        (ANDROID, mali_vk("Mali-G76", api_version="1.0.82"), OK),
    ],
    "pocl-old-versions-build-failure": [
        (LINUX, pocl("1.4", "9.0.1"), blocked("pocl-too-old")),
        (LINUX, pocl("1.6", "8.0.0"), blocked("pocl-old-llvm")),
        (LINUX, pocl("1.5", "9.0.1"), OK),
    ],
    "microsoft-openclon12-compiler-crash": [
        (WINDOWS, on12(INTEL, "Intel(R) HD Graphics 630"), blocked("d3d12-opencl")),
        (WINDOWS, on12(NVIDIA, "NVIDIA GeForce GTX 1060"), blocked("d3d12-opencl")),
        (WINDOWS, intel_cl("Intel(R) HD Graphics 630", "27.20.100.8681"), OK),
    ],
    "microsoft-dozen-pipeline-failure": [
        (WINDOWS, dozen(0x4D4F4351, X1), DOZEN),
        (LINUX, dozen(NVIDIA, "NVIDIA GeForce RTX 3070 Ti"), DOZEN),
        (WINDOWS, nvidia_vk("NVIDIA GeForce RTX 3070 Ti", "580.88"), OK),
    ],
}

# What stands in for a rule, then the set-up, which no rule may touch on account of this report.
NEED_NO_RULE = {
    "nvidia-maxwell-cuda-801-memory-pool": (
        "no memory pools", LINUX, cuda("NVIDIA GeForce GTX TITAN X", "5.2", "535.104.05"), OK),
    "nvidia-kepler-cuda-pinned-multi-gpu": (
        "pageable fallback", LINUX, cuda("GeForce GTX 670", "3.0", "310.32"), OK),
    "nvidia-k80-cuda-launch-size-noise": ("application bug", LINUX, cuda("Tesla K80", "3.7"), OK),
    "mesa-rusticl-libclc-22-build-failure": (
        "smoke test", LINUX, rusticl("AMD Radeon RX 9070 XT", "26.1.5"), OK),
    "amd-windows-vulkan-16-bit-unpack": (
        "known-answer test", WINDOWS, amd_vk("AMD Radeon RX 6900 XT"), OLD_AMD_VK),
    "amd-gcn-legacy-windows-vulkan-sync": (
        "Vulkan 1.1 barriers", WINDOWS, amd_vk("AMD Radeon (TM) R9 390 Series"), OLD_AMD_VK),
    "amd-radv-kernel-watchdog-device-lost": (
        "100 ms submissions", LINUX, radv("Radeon 8060S Graphics (RADV GFX1151)", "26.1.7"), OK),
    "amd-radv-float-abs-negate-miscompile": (
        "known-answer test", LINUX, radv(NAVI21, "25.2.0"), OK),
    "nvidia-kepler-cuda-no-kernel-image": (
        "old PTX", WINDOWS, cuda("Tesla K80", "3.7", "472.50"), OK),
    "nvidia-pascal-cuda-13-no-kernel-image": (
        "old PTX", WINDOWS, cuda("NVIDIA GeForce GTX 1080", "6.1", "581.29"), OK),
    "nvidia-cuda-ptx-newer-than-driver": (
        "old PTX", LINUX, cuda("GeForce RTX 3090", "8.6", "455.45.01"), OK),
    "nvidia-gtx16-cuda-fp16-nan": (
        "no cuDNN", WINDOWS, cuda("NVIDIA GeForce GTX 1660", "7.5", "511.79"), NO_TENSOR_CORES),
    "nvidia-opencl-465-hash-self-test": (
        "known-answer test", LINUX, nvidia_cl("NVIDIA GeForce RTX 2080 Ti", "465.19.01"), OK),
    "nvidia-opencl-465-generic-address-space": (
        "known-answer test", LINUX, nvidia_cl("NVIDIA GeForce GTX 1080 Ti", "465.24.02"), OK),
    "nvidia-turing-vulkan-coopmat-compiler-bug": (
        "known-answer test", LINUX, nvidia_vk("NVIDIA GeForce RTX 2080 Ti", "575.64"), OK),
    "intel-neo-i915-long-work-hang": (
        "100 ms submissions", LINUX, intel_cl(A770, "26.09.37435.1"), OK),
    "intel-arc-opencl-gemm-tuning-bug": (
        "application bug", LINUX, intel_cl(A770, "24.05.28454.6"), OK),
}
# fmt: on


@pytest.fixture
def explain(portbench):
    def run(system, routes):
        Path("m.json").write_text(json.dumps({"format": 1, "os": system, "routes": routes}))
        return json.loads(portbench("explain", "--machine", "m.json", "--json").stdout)

    return run


def name(entry):
    return entry["backend"], entry["device"]


def check(report, entry, expected):
    [found] = [each for each in report["routes"] if name(each) == name(entry)]
    cited = RULES & set(re.findall(r"\[([\w-]+)", " ".join(found["reasons"])))
    assert (found["verdict"], set(found["disabled"]), cited) == (
        expected.verdict,
        set(expected.disabled),
        set(expected.rules),
    ), entry


def check_alone(explain, system, entry, expected):
    report = explain(system, [entry])
    check(report, entry, expected)
    usable = expected.verdict != "blocked" and entry["type"] != "cpu"
    assert report["choice"]["backend"] == (entry["backend"] if usable else "cpu")


@pytest.mark.parametrize("report", WITH_A_RULE)
def test_report_with_a_rule(explain, report):
    for system, entry, expected in WITH_A_RULE[report]:
        check_alone(explain, system, entry, expected)


@pytest.mark.parametrize("report", NEED_NO_RULE, ids=lambda key: f"{key}: {NEED_NO_RULE[key][0]}")
def test_report_that_needs_no_rule(explain, report):
    _, system, entry, expected = NEED_NO_RULE[report]
    assert expected.verdict == "ok"
    check_alone(explain, system, entry, expected)


def test_every_rule_is_replayed():
    replayed = {rule for cases in WITH_A_RULE.values() for case in cases for rule in case[2].rules}
    # The first has a test below; the second is tried on the real driver.
    assert RULES - replayed == {"d3d12-vulkan-beside-native", "mesa-llvmpipe-loop-limit"}


@pytest.mark.parametrize("system", [LINUX, WINDOWS])
@pytest.mark.parametrize(
    ("card", "capability"),
    [("GeForce RTX 3090", "8.6"), ("GeForce RTX 4090", "8.9"), ("NVIDIA H100", "9.0")],
)
def test_current_nvidia_cards_lose_nothing(explain, system, card, capability):
    routes = [
        nvidia_cl(card, "580.95"),
        nvidia_vk(card, "580.95"),
        cuda(card, capability, "580.95"),
    ]
    report = explain(system, routes)
    for entry in routes:
        check(report, entry, OK)
    assert report["choice"]["backend"] == "cuda"


RX_9070 = [adrenalin("AMD Radeon RX 9070 XT", "26.5.1"), amd_cl("gfx1201", "3652.0 (PAL,LC)")]
NEW_CARD = cuda("NVIDIA GeForce RTX 9090", "21.0")
FERMI = [nvidia_cl("GT 730"), cuda("GT 730", "2.1"), nvidia_vk("GT 730")]


@pytest.mark.parametrize(
    ("system", "routes"),
    [
        (LINUX, [radv(NAVI21, "23.0.4"), amd_cl("gfx1030", "3513.0 (HSA1.1,LC)")]),
        (WINDOWS, [amd_vk("AMD Radeon RX 5700 XT"), amd_build("gfx1010", "3004.8")]),
        (WINDOWS, RX_9070),
        (WINDOWS, [*RX_9070, adrenalin("AMD Radeon(TM) 610M", "26.5.1", **IGPU)]),
        (WINDOWS, [*RX_9070, intel_vk("Intel(R) UHD Graphics 770", "101.7026", **IGPU)]),
        (LINUX, [amd_cl("gfx1031"), amd_cl("gfx902:xnack-", **IGPU)]),
        (WINDOWS, FERMI),
        (LINUX, [radv(NAVI21, "25.0.7"), amdvlk("AMD Radeon RX 6900 XT", "2.0.341")]),
        (LINUX, [radv(NAVI21, "25.0.7"), amd_vk("AMD Radeon RX 6900 XT", "2.0.341")]),
        (LINUX, [NEW_CARD, anv("Intel(R) UHD Graphics 770", "25.0.7", **IGPU)]),
        (LINUX, [cuda("NVIDIA GeForce RTX 3060", "8.6") | {"pci": "0000:09:00.0"}, NEW_CARD]),
        (LINUX, [radv("AMD Radeon RX 7600", **IGPU), amd_cl("gfx1030")]),
        (ANDROID, [adreno_cl("E031.41.03.62"), adreno_vk("Adreno (TM) 740", "512.676.0")]),
    ],
)
def test_the_first_of_these_wins(explain, system, routes):
    for listed in (routes, routes[::-1]):
        assert name(explain(system, listed)["choice"]) == name(routes[0])


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        (NEW_CARD, "this chip"),
        (vulkan(AMD, 99)("AMD Radeon RX 7600"), "this driver"),
        (vulkan(0x1ED5, 0)("MTT S80"), "this vendor's GPUs"),
    ],
)
def test_what_no_evidence_covers_is_demoted_and_says_so(explain, entry, words):
    report = explain(LINUX, [entry])
    check(report, entry, UNKNOWN)
    assert name(report["choice"]) == name(entry)
    assert f"no evidence about {words}" in report["routes"][0]["reasons"][0]


@pytest.mark.parametrize(
    ("entry", "f16_on_matrices"),
    [
        (cuda("NVIDIA GeForce RTX 4070", "8.9", "570.133.07") | {"api_version": "12.8"}, True),
        (cuda("GeForce RTX 2060", "7.5", "440.33") | {"api_version": "10.2"}, True),
        (cuda("GeForce RTX 2060", "7.5", "418.39") | {"api_version": "10.1"}, False),
        (cuda("NVIDIA GeForce GTX 1660", "7.5"), False),
        (radv(NAVI21, "25.0.7"), False),
        (radv("AMD Radeon RX 7900 XTX", "25.0.7"), True),
        (anv(A770, "25.0.7"), False),
        (intel_vk(B70, "101.8860"), True),
    ],
)
def test_a_replay_tells_the_kernels(explain, entry, f16_on_matrices):
    kernels = explain(LINUX, [entry])["routes"][0]["kernels"]
    found = {kernel["case"]: kernel["matrix"] for kernel in kernels}
    # Where the matrix units are weak, Winograd in f32 may be estimated to beat them.
    assert found.pop("conv.f16.go-tower") <= f16_on_matrices
    assert found == {
        "gemm.f32.square-4096": False,
        "gemm.f16.square-4096": f16_on_matrices,
        "conv.f32.go-tower": False,
    }


def slice_of(make, number):
    return make | {"uuid": f"{number:08x}-0000-0000-0000-000000000000"}


RTX_VK, RTX_CL = nvidia_vk("NVIDIA GeForce RTX 3060"), nvidia_cl("NVIDIA GeForce RTX 3060")
MIG, MOLTEN = cuda("NVIDIA H100 MIG 1g.10gb", "9.0"), amd_molten("AMD Radeon Pro Vega II", pci=None)


@pytest.mark.parametrize(
    ("routes", "routes_of_each_card"),
    [
        ([slice_of(RTX_VK, 1)] * 3, [1]),
        ([RTX_CL, RTX_VK, RTX_CL, RTX_VK], [2]),
        ([RTX_VK, RTX_VK | {"pci": "0000:04:00.0"}] * 2, [1, 1]),
        ([slice_of(MOLTEN, 1)] * 2, [1, 1]),
        ([slice_of(MIG, 1), slice_of(MIG, 2)], [1, 1]),
        ([slice_of(each, number) for each in (MIG, RTX_CL) for number in (1, 2)], [2, 2]),
    ],
    ids=["manifests", "no UUID", "two cards", "MoltenVK", "slices", "slices in two APIs"],
)
def test_a_card_that_is_listed_twice_is_one_card(explain, routes, routes_of_each_card):
    found = [each["index"] for each in explain(LINUX, routes)["routes"] if each["type"] != "cpu"]
    assert [found.count(index) for index in sorted(set(found))] == routes_of_each_card


def test_fermi_is_known_by_its_other_routes(explain):
    check(explain(WINDOWS, FERMI), FERMI[2], blocked("nvidia-fermi-vulkan"))


@pytest.mark.parametrize("native", [*RX_9070, adreno_vk("Adreno X1-85"), FERMI[1]])
def test_a_layer_never_beats_a_native_driver_that_is_demoted(explain, native):
    layer = dozen(native["vendor_id"], native["device"])
    report = explain(WINDOWS, [layer, on12(native["vendor_id"], "the same card"), native])
    assert name(report["choice"]) == name(native)
    check(report, layer, blocked("d3d12-vulkan-beside-native") + DOZEN)


def test_a_layer_serves_a_card_with_no_other_driver(explain):
    layer = dozen(AMD, "AMD Radeon RX 7600", device_id=0x7480)
    others = [cuda("RTX 3090", "8.6"), amd_vk("AMD Radeon(TM) Graphics", device_id=0x164E, **IGPU)]
    check(explain(WINDOWS, [layer, *others]), layer, DOZEN)
