"""Installs and starts the contenders of `paired`."""

import os
import secrets
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
P2PCOMM = HERE.parent / "p2pcomm"
CACHE = Path(os.environ.get("PEERS_DIR", Path.home() / ".cache/p2pcomm-peers"))
PACKAGES = {"openmpi": ["openmpi"], "mpich": ["mpich"], "gloo": ["pytorch-cpu", "numpy", "python=3.12"]}
WHERE = 'void main() { IO.println(System.getProperty("java.home") + "\\n" + System.getProperty("java.class.path")); }'

Command = list[str | Path]


class Job:
    """A contender's ranks, which sleep between orders."""

    def __init__(self, commands: list[Command], pipes: Path, ranks: int) -> None:
        for rank in range(ranks):
            os.mkfifo(f"{pipes}.{rank}")
        self.name = pipes.name
        self.processes = [
            subprocess.Popen([*command, pipes], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
            for command in commands
        ]
        self.pipes = [os.open(f"{pipes}.{rank}", os.O_RDWR) for rank in range(ranks)]

    def ask(self, *words: object) -> float:
        for pipe in self.pipes:
            os.write(pipe, (" ".join(map(str, words)) + "\n").encode())
        for line in self.processes[0].stdout or ():
            if line.startswith("answer "):
                return float(line.split()[1])
        sys.exit(f"{self.name} ended during {words}")

    def close(self) -> None:
        for pipe in self.pipes:
            os.close(pipe)
        for process in self.processes:
            process.wait(60)


def package_of(peer: str) -> str:
    """A peer such as `mpich-tuned` is the package before the dash, with other settings."""
    return peer.split("-")[0]


def install(peer: str) -> None:
    peer = package_of(peer)
    if peer in PACKAGES and not (CACHE / peer).exists():
        create: Command = ["micromamba", "create", "-q", "-y", "-p", CACHE / peer, "-c", "conda-forge", *PACKAGES[peer]]
        subprocess.run(create, check=True, stdout=sys.stderr)


def start_peer(peer: str, ranks: int, transport: str, work: Path) -> Job:
    prefix = CACHE / package_of(peer)
    if peer == "bare":
        subprocess.run(["gcc", "-O3", "-o", work / "bare.bin", HERE / "bare.c"], check=True)
        rings = f"/proc/{os.getpid()}/fd/{os.memfd_create('bare')}"
        return Job([[work / "bare.bin", str(rank), str(ranks), rings] for rank in range(ranks)], work / peer, ranks)
    if peer == "own-tcp":
        (work / peer).mkdir()
        return start_ours(ranks, "tcp", False, work / peer, 29601)
    if peer == "gloo":
        python: Command = [prefix / "bin/python", HERE / "contender_gloo.py"]
        return Job([[*python, str(rank), str(ranks)] for rank in range(ranks)], work / peer, ranks)
    flags = [f"-I{prefix}/include", f"-L{prefix}/lib", "-lmpi", f"-Wl,-rpath,{prefix}/lib"]
    subprocess.run(["gcc", "-O2", "-o", work / f"{peer}.bin", HERE / "contender.c", *flags], check=True)
    start: Command
    if package_of(peer) == "mpich":
        start = [prefix / "bin/mpiexec", "-hosts", "127.0.0.1", "-launcher", "fork", "-bind-to", "core"]
        for op in ("REDUCE", "BCAST") if peer == "mpich-tuned" else ():
            start += ["-genv", f"MPIR_CVAR_{op}_INTRANODE_BUFFER_TOTAL_SIZE", "262144"]
        if transport == "fabric":
            start += ["-genv", "MPIR_CVAR_NOLOCAL", "1", "-genv", "MPIR_CVAR_CH4_NETMOD", "ofi"]
            start += ["-genv", "FI_PROVIDER", "tcp"]
    elif peer == "openmpi-ucx":
        start = [prefix / "bin/mpirun", "--allow-run-as-root", "--mca", "pml", "ucx", "-x", "UCX_TLS=self,sm"]
        start += ["--mca", "pml_ucx_tls", "any", "--mca", "pml_ucx_devices", "any"]
    else:
        links = ["self,sm"] if transport == "shm" else ["self,tcp", "--mca", "btl_tcp_if_include", "lo"]
        start = [prefix / "bin/mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "pml", "ob1"]
        start += ["--mca", "btl", *links]
    return Job([[*start, "-n", str(ranks), work / f"{peer}.bin"]], work / peer, ranks)


def start_ours(ranks: int, transport: str, launch: bool, work: Path, port: int = 29600) -> Job:
    (work / "Where.java").write_text(WHERE)
    home, jars = subprocess.check_output([P2PCOMM, "run", work / "Where.java"], text=True).splitlines()[-2:]
    subprocess.run([f"{home}/bin/javac", "-cp", jars, "-d", work, HERE / "Contender.java"], check=True)
    env: Command = ["env", "P2PCOMM_CUDA=off", f"P2PCOMM_SECRET={secrets.token_hex(16)}"]
    if transport == "fabric":
        # The same build of libfabric as MPICH uses.
        env += ["P2PCOMM_TRANSPORT=tcp", "P2PCOMM_FABRIC=tcp", f"LD_LIBRARY_PATH={CACHE}/mpich/lib"]
    else:
        env += [f"P2PCOMM_TRANSPORT={transport}"]
    if launch:
        return Job([[*env, P2PCOMM, "launch", "-n", str(ranks), "-cp", work, "Contender"]], work / "p2pcomm", ranks)
    env += [f"P2PCOMM_WORLD_SIZE={ranks}", f"P2PCOMM_RENDEZVOUS=127.0.0.1:{port}"]
    java = [f"{home}/bin/java", "--enable-native-access=ALL-UNNAMED", "-cp", f"{jars}:{work}", "Contender"]
    return Job([[*env, f"P2PCOMM_RANK={rank}", *java] for rank in range(ranks)], work / "p2pcomm", ranks)
