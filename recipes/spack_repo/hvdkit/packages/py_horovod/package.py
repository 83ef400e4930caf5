import glob
import json
import os

from spack.package import (
    EnvironmentModifications,
    Executable,
    InstallError,
    SkipTest,
    conflicts,
    depends_on,
    determine_number_of_jobs,
    filter_file,
    install,
    license,
    mkdirp,
    requires,
    run_after,
    tty,
    variant,
    version,
    when,
    which,
)
from spack.util import spack_yaml
from spack_repo.builtin.build_systems.cuda import CudaPackage
from spack_repo.builtin.build_systems.python import PythonPackage
from spack_repo.hvdkit import series
from spack_repo.hvdkit.series import changes, variables

HOROVOD = spack_yaml.load(series.HOROVOD.read_text(encoding="utf-8"))
MPIS = spack_yaml.load(series.MPI_TABLE.read_text(encoding="utf-8"))
SERIES = changes.checksum()[:8]
PACKAGES = {"tensorflow": "py-tensorflow", "pytorch": "py-torch"}
CHECK = str(series.RECIPES / "check_extension.py")
SYSTEM_PREFIXES = ("/", "/usr", "/usr/local")  # at the head of PATH, their programs would hide those of other modules


def before(release):
    """The version range that ends just before a release: `:11.2` for 11.3."""
    *head, last = release.split(".")
    return ":" + ".".join([*head, str(int(last) - 1)])


def apply(settings, env):
    for name, value, *_, prepend in settings:
        (env.prepend_path if prepend else env.set)(name, value)


class PyHorovod(PythonPackage, CudaPackage):
    """Distributed training for TensorFlow, Keras and PyTorch, with hvdkit's patches for today's frameworks."""

    homepage = "https://github.com/horovod/horovod"
    pypi = f"horovod/horovod-{HOROVOD['version']}.tar.gz"
    import_modules = ["horovod"]  # the others need Spark, Ray or MXNet

    license("Apache-2.0")
    version(HOROVOD["version"], sha256=HOROVOD["sha256"])

    variant("frameworks", default="tensorflow", values=variables.FRAMEWORKS, multi=True, description="Extensions")
    variant("controllers", default="mpi", values=("mpi", "gloo"), multi=True, description="What coordinates ranks")
    for cuda, default in (("~cuda", "none"), ("+cuda", "nccl")):
        variant(
            "gpu_operations",
            default=default,
            values=("none", "nccl", "mpi"),
            when=cuda,
            description="What moves GPU tensors; mpi hands device pointers to a CUDA-aware MPI (GPUDirect)",
        )
    variant(
        "nccl_from",
        default="wheel",
        values=("wheel", "nccl"),
        when="gpu_operations=nccl",
        description="py-nvidia-nccl-cu12 or -cu13, which the frameworks' wheels load, or the nccl package",
    )
    # In place of patch() directives, which can't add files, and whose index Spack renews only when this file changes.
    variant("series", default=SERIES, values=(SERIES,), description="Checksum of the patches and added files")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.17:", type="build")
    depends_on("ninja", type="build")
    depends_on("py-setuptools", type="build")
    depends_on(f"python@{HOROVOD['supported']['python'][0]}:", type=("build", "run"))
    for requirement in HOROVOD["requirements"]:
        depends_on(f"py-{requirement}", type=("build", "run"))

    for framework, package in PACKAGES.items():
        with when(f"frameworks={framework}"):
            depends_on(f"{package}@{HOROVOD['supported'][framework][0]}:", type=("build", "run"))
            depends_on(f"{package}+cuda", when="+cuda", type=("build", "run"))
            for release, gcc in HOROVOD["oldest_gcc"][framework].items():
                message = f"the headers of {package} {release} and later need GCC {gcc} or later"
                conflicts(f"%gcc@{before(gcc)}", when=f"^{package}@{release}:", msg=message)
    with when("frameworks=tensorflow"):  # py-tensorflow leaves Keras out
        depends_on("py-keras@2.15", when="^py-tensorflow@:2.15", type=("build", "run"))
        depends_on("py-keras@3: backend=tensorflow", when="^py-tensorflow@2.16:", type=("build", "run"))

    depends_on("mpi", when="controllers=mpi", type=("build", "link", "run"))
    depends_on(f"cuda@{next(iter(HOROVOD['cuda']))}:", when="+cuda")
    depends_on("nccl", when="nccl_from=nccl")
    with when("nccl_from=wheel"):
        # No link dependency: that would put the whole lib folder of an external environment on the run path.
        for major in (12, 13):
            depends_on(f"py-nvidia-nccl-cu{major}", when=f"^cuda@{major}", type=("build", "run"))
        conflicts("^cuda@:11,14:", msg="NCCL's wheels are for CUDA 12 and 13; use nccl_from=nccl")

    conflicts("+cuda gpu_operations=none", msg="a CUDA build needs gpu_operations=nccl or gpu_operations=mpi")
    conflicts("+cuda cuda_arch=none", msg="name the compute nodes' GPUs, as in cuda_arch=80,90")
    for operations in ("nccl", "mpi"):
        conflicts(f"~cuda gpu_operations={operations}", msg="GPU operations need +cuda")
    for architecture in CudaPackage.cuda_arch_values:
        if not architecture.isdigit():
            conflicts(f"cuda_arch={architecture}", msg="Horovod takes plain architectures, such as 90 for 90a")
            continue
        with when(f"+cuda cuda_arch={architecture}"):
            depends_on(f"nccl cuda_arch={architecture}", when="nccl_from=nccl")
            for framework, package in PACKAGES.items():
                depends_on(f"{package} cuda_arch={architecture}", when=f"frameworks={framework}", type=("build", "run"))
    with when("gpu_operations=mpi"):
        requires("controllers=mpi", msg="gpu_operations=mpi needs the MPI controller")
        for row in MPIS.values():
            if row.get("cuda_aware") is not True:
                unaware = row["spack"][0] + ("~cuda" if "cuda_aware" in row else "")
                conflicts(f"^{unaware}", msg=f"{unaware} would crash on the first GPU tensor; use gpu_operations=nccl")

    @property
    def frameworks(self):
        return self.spec.variants["frameworks"].value

    @property
    def gloo(self):
        return self.spec.satisfies("controllers=gloo")

    @property
    def mpi(self):
        if not self.spec.satisfies("controllers=mpi"):
            return None
        provider = self["mpi"]
        family = next((name for name, row in MPIS.items() if provider.name in row["spack"]), provider.name)
        prefix = str(getattr(provider, "component_prefix", provider.prefix))  # oneAPI's is <prefix>/mpi/<version>
        wrapper = os.path.join(prefix, "bin", "mpicxx")
        if not os.path.exists(wrapper):
            wrapper = str(getattr(provider.spec, "mpicxx", wrapper))
        return variables.Mpi(family, MPIS.get(family, {}), prefix, wrapper, version=str(provider.version))

    @property
    def gpu(self):
        spec = self.spec
        if spec.satisfies("~cuda"):
            return None
        architectures = [int(value) for value in spec.variants["cuda_arch"].value]
        gpu = variables.Gpu(spec.variants["gpu_operations"].value, str(spec["cuda"].prefix), architectures)
        if gpu.operations != "nccl":
            return gpu
        wheel = f"py-nvidia-nccl-cu{spec['cuda'].version.up_to(1)}"
        root = str(self[wheel].root if spec.satisfies("nccl_from=wheel") else spec["nccl"].prefix)
        found = [path for folder in ("lib*", "lib/*") for path in glob.glob(f"{root}/{folder}/libnccl.so.2")]
        if not found:
            raise InstallError(f"{root} has no lib/libnccl.so.2")
        return gpu._replace(nccl_include=f"{root}/include", nccl_lib=os.path.dirname(found[0]))

    def patch(self):
        if not self.spec.satisfies(f"series={SERIES}"):
            raise InstallError("the patches have changed since this was concretized: run `spack concretize --force`")
        for place, path in changes.added_files().items():
            mkdirp(str(place.parent))
            install(str(path), str(place))
        for path in changes.patches().values():
            which("patch", required=True)("-s", "-p1", "--fuzz=0", "--no-backup-if-mismatch", "-i", str(path))

    def setup_build_environment(self, env):
        # Spack loads the externals' modules after this, so the worst leaks are removed whether they are set yet or not.
        for name in sorted({"CCL_ROOT", "MPI_HOME", *os.environ, *env.group_by_name()}):
            if variables.LEAKS.fullmatch(name):
                env.unset(name)
        gpu, cpu_flags = self.gpu, variables.cpu_flags([self.spec.target])
        # Spack's compiler wrapper adds the run path of each link dependency, which NCCL's wheel is not.
        rpath = [gpu.nccl_lib] if gpu and gpu.nccl_lib else []
        build = variables.Build(self.frameworks, self.gloo, self.mpi, gpu, self["cxx"].cxx, cpu_flags, rpath)
        # A toolkit in /usr would put /usr/bin ahead of the CMake that Spack provides.
        apply([each for each in variables.build_variables(build) if each[:2] != ("PATH", "/usr/bin")], env)
        env.set("CMAKE_GENERATOR", "Ninja")
        env.set("CMAKE_BUILD_PARALLEL_LEVEL", str(determine_number_of_jobs(parallel=self.parallel)))
        env.set("PYTHONNOUSERSITE", "1")
        # The stack's and the site's own variables. As an attribute of the external MPI, they are part of the hash.
        if self.mpi:
            apply(json.loads(self.spec["mpi"].extra_attributes.get("horovod_build_env", "[]")), env)

    def setup_run_environment(self, env):
        mpi, gpu = self.mpi, self.gpu
        if mpi and os.path.normpath(mpi.prefix) not in SYSTEM_PREFIXES:
            env.prepend_path("PATH", os.path.join(mpi.prefix, "bin"))
        python = self.spec["python"]
        if python.external and os.path.normpath(python.prefix) not in SYSTEM_PREFIXES:
            env.prepend_path("PATH", python.prefix.bin)  # ahead of Spack's own virtual environment
        if self.spec.satisfies("nccl_from=nccl"):
            env.prepend_path("LD_LIBRARY_PATH", gpu.nccl_lib)  # a process loads one NCCL, and the framework asks first
        apply(variables.run_variables(mpi, gpu), env)

    @run_after("install")
    def use_the_external_python(self):
        """Spack's own virtual environment sees none of that interpreter's packages."""
        if self.spec["python"].external:
            filter_file(r"^#!.*python.*", f"#!{self['python'].command.path}", self.prefix.bin.horovodrun)

    @run_after("install")
    def load_the_extensions(self):
        """With or without --test: an extension can link and still not load."""
        for framework in self.frameworks:
            self.check(framework)

    def test_extensions(self):
        """load each extension, and ask it what it was built with"""
        self.load_the_extensions()

    def test_two_ranks(self):
        """sum a tensor over two ranks on this host"""
        mpi = self.mpi
        launcher = [self.prefix.bin.horovodrun, "--gloo", "-np", "2"]
        if mpi:
            launch = mpi.row.get("launch", {"alone": ["mpiexec"]})
            program, *options = [*launch["alone"], *(launch.get("as_root", []) if os.geteuid() == 0 else [])]
            own = which(program, path=[f"{mpi.prefix}/bin"])
            if own is None or os.path.basename(os.path.realpath(own.path)) == "srun":
                raise SkipTest("only a job can start this MPI's ranks; use `hvdkit verify`")
            launcher = [own.path, *options, "-n", "2"]
        for framework in self.frameworks:
            self.check(framework, [str(word) for word in launcher])

    def check(self, framework, launcher=()):
        env = EnvironmentModifications()
        self.setup_run_environment(env)
        env.prepend_path("PYTHONPATH", self.module.python_platlib)
        features = ",".join(variables.features(self.gloo, bool(self.mpi), self.spec.variants["gpu_operations"].value))
        ranks = "2" if launcher else "0"
        program, *words = [*launcher, self["python"].command.path, CHECK, framework, self.prefix, features, ranks]
        command = Executable(program)
        output = command(*words, extra_env=env, output=str, error=str, fail_on_error=False, timeout=600)
        print(output)
        if command.returncode and not launcher and "libcuda.so.1: cannot open" in output:
            tty.warn(f"The {framework} extension needs a GPU driver to load: run `spack test run` on a GPU node")
        elif command.returncode or output.count("check passed") != max(int(ranks), 1):
            raise InstallError(f"the {framework} extension failed its check", "\n".join(output.splitlines()[-30:]))
