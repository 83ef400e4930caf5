"""What is timed."""

MODELS = ["transformer", "convolutions", "mlp"]
PERCEPTRONS = {"narrow": [256] * 9, "wide": [1024] * 9}  # their layers' widths
PYTORCH_MODELS = ["compiled", "resnet50", "mobilenet", "bert", "gpt2"]
BACKEND_MODELS = [*MODELS, *PERCEPTRONS]
ONLY_TENSORFLOW = ["keras-resnet"]
ALLREDUCE_BYTES = {"4KiB": 4 << 10, "64KiB": 64 << 10, "1MiB": 1 << 20, "4MiB": 4 << 20, "32MiB": 32 << 20}
WAITING = "waiting"
MEMORY, MEMORY_MODEL = "memory", "wide"
WORKLOADS = [*MODELS, *PERCEPTRONS, *PYTORCH_MODELS, *ONLY_TENSORFLOW, *ALLREDUCE_BYTES, WAITING, MEMORY]
ONLY_PYTORCH = [*PYTORCH_MODELS, MEMORY]
PACKAGES = {"resnet50": "torchvision", "mobilenet": "torchvision", "bert": "transformers", "gpt2": "transformers"}

# Both frameworks build the same models.
CLASSES = 10
TRANSFORMER = {"batch": 8, "tokens": 64, "width": 256, "heads": 4, "hidden": 1024, "depth": 4}
CONVOLUTIONS = {"batch": 16, "pixels": 32, "stages": [[32] * 2, [64] * 2, [128] * 3, [192] * 3, [256] * 3]}
MLP = {"batch": 64, "widths": [256, 512, 512, 256]}
