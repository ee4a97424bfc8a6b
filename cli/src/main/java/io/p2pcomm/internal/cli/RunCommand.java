package io.p2pcomm.internal.cli;

import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

@Command(
        name = "run",
        customSynopsis = "p2pcomm run [--self ADDR --peers A,B,...] [OPTIONS] PROGRAM [ARGS...]",
        description = {
            "Runs one rank of a program.",
            "Without --self and the peers, the environment says which rank it is: P2PCOMM_SELF and P2PCOMM_PEERS, or"
                    + " the variables of torchrun, mpirun, mpiexec or srun."
        },
        footer = {
            "  p2pcomm run --self n1:7000 --peers n1:7000,n2:7000 Train.java",
            "  p2pcomm run --self n2:7000 --peers-file peers.txt train.jar --epochs 3",
            "  mpirun -n 4 p2pcomm run -cp build/classes org.example.Train"
        })
final class RunCommand implements Runnable {
    @Mixin
    PeerOptions peers = new PeerOptions();

    @Mixin
    ProgramOptions program = new ProgramOptions();

    @Mixin
    RankOptions rank = new RankOptions();

    @Override
    public void run() {
        throw rank.become(program.program(), peers);
    }
}
