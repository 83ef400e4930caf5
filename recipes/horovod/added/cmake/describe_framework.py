"""Write, as CMake commands, what compiling against a framework takes: `describe_framework.py FILE NAME [GPU]`."""

import importlib
import importlib.util
import sys


def tensorflow() -> dict[str, str]:
    spec = importlib.util.find_spec("tensorflow")
    if spec is None:
        raise ModuleNotFoundError("No module named 'tensorflow'")
    # The package's __init__ imports thousands of modules, and Keras. Two of them know the answers.
    sys.modules["tensorflow"] = importlib.util.module_from_spec(spec)
    flags = importlib.import_module("tensorflow.python.platform.sysconfig")
    versions = importlib.import_module("tensorflow.python.framework.versions")
    return {
        "Tensorflow_VERSION": versions.VERSION,
        "Tensorflow_INCLUDE_DIRS": flags.get_include(),
        "Tensorflow_LIBRARIES": " ".join(flags.get_link_flags()),
        "Tensorflow_COMPILE_FLAGS": " ".join(flags.get_compile_flags()),
    }


def pytorch(gpu: str = "") -> dict[str, str]:
    torch = importlib.import_module("torch")
    tools = importlib.import_module("torch.utils.cpp_extension")
    cuda = gpu == "CUDA" and torch.version.cuda is not None
    rocm = gpu == "ROCM" and torch.version.hip is not None
    extension = (tools.CUDAExtension if cuda or rocm else tools.CppExtension)("", [])
    # Older pybind11 shares classes only between libraries that name the same compiler.
    abi = {name: getattr(torch._C, f"_PYBIND11_{name}", None) for name in ("COMPILER_TYPE", "STDLIB", "BUILD_ABI")}
    return {
        "Pytorch_PYBIND_ABI": ";".join(f'PYBIND11_{name}="{value}"' for name, value in abi.items() if value),
        "Pytorch_VERSION": torch.__version__,
        "Pytorch_DISTRIBUTED": str(torch.distributed.is_available()),
        "Pytorch_CUDA": str(cuda),
        "Pytorch_ROCM": str(rocm),
        "Pytorch_CXX11": str(torch.compiled_with_cxx11_abi()),
        "Pytorch_COMPILE_FLAGS": " ".join(tools.COMMON_HIPCC_FLAGS) if rocm else "",
        "Pytorch_INCLUDE_DIRS": ";".join(extension.include_dirs),
        "Pytorch_LIBRARY_DIRS": ";".join(extension.library_dirs),
        "_Pytorch_LIBRARIES": ";".join(extension.libraries),
    }


if __name__ == "__main__":
    output, name, *arguments = sys.argv[1:]
    answers = pytorch(*arguments) if name == "pytorch" else tensorflow()
    with open(output, "w", encoding="utf-8") as file:
        file.writelines(f"set({variable} [==[{value}]==])\n" for variable, value in answers.items())
