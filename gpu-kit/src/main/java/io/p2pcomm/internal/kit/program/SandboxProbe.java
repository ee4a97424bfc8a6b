package io.p2pcomm.internal.kit.program;

import io.p2pcomm.CommOptions;
import io.p2pcomm.P2PComm;
import io.p2pcomm.internal.api.Internals;
import io.p2pcomm.internal.kit.report.Finding;
import io.p2pcomm.internal.os.ProcessMemory;
import java.lang.foreign.Arena;

/** Two ranks find out whether the system lets them reach each other's memory, which some sandboxes do not. */
public final class SandboxProbe {
    private static final String TABLE = "Between processes";

    private SandboxProbe() {}

    public static void main(String[] arguments) {
        CommOptions options = CommOptions.builder().cuda(CommOptions.Cuda.OFF).build();
        try (P2PComm comm = P2PComm.fromEnvironment(options);
                Arena arena = Arena.ofConfined()) {
            long address = arena.allocate(Long.BYTES).address();
            long[] pids = comm.allgather(ProcessHandle.current().pid());
            long[] addresses = comm.allgather(address);
            if (comm.rank() == 0) {
                boolean read = new ProcessMemory(pids[1]).read(addresses[1], address, Long.BYTES);
                Finding.figure(
                        TABLE,
                        "process_vm_readv",
                        "Here",
                        read ? "works" : "refused, so ordinary memory goes through the ring");
                String whyNot = Internals.paths(comm).peers().getFirst().whyNotShm();
                Finding.figure(
                        TABLE,
                        "Shared memory by /proc/PID/fd",
                        "Here",
                        whyNot.isEmpty() ? "works" : "missing, so ranks use TCP: " + whyNot);
            }
            // Rank 1 keeps its memory until rank 0 has read it.
            comm.barrier();
        }
    }
}
