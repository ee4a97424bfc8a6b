package io.p2pcomm;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.SharedBlock;
import io.p2pcomm.internal.os.DescriptorMailbox;
import io.p2pcomm.internal.os.Linux;
import io.p2pcomm.internal.schedule.Operation;
import io.p2pcomm.internal.transport.shm.SharedHeap;
import io.p2pcomm.testing.Buffers;
import io.p2pcomm.testing.Contract;
import java.io.IOException;
import java.lang.foreign.ValueLayout;
import java.lang.reflect.Method;
import java.util.UUID;

/**
 * What each rank does in {@code scripts/check-aarch64}. It is all in one JVM, because starting one is most of the cost
 * under emulation. The argument is the page size that the emulator was given.
 */
final class EmulatedRank {
    /** In elements: nothing, one word, a cell's worth, and enough for a buffer and for the C library's copies. */
    private static final int[] COUNTS = {0, 1, 7, 5000};

    private EmulatedRank() {}

    public static void main(String[] args) throws IOException, ReflectiveOperationException {
        runCommand("doctor");
        Class.forName("Allgather").getMethod("main", String[].class).invoke(null, (Object) new String[0]);
        checkHeap(Integer.parseInt(args[0]));
        CommOptions options =
                CommOptions.builder().transport(CommOptions.Transport.SHM).build();
        try (P2PComm comm = P2PComm.fromEnvironment(options)) {
            checkContract(comm);
            if (comm.rank() == 0) {
                runCommand("status", String.valueOf(ProcessHandle.current().pid()));
            }
            comm.barrier();
        }
        System.out.println("the contract holds");
    }

    /** The command line is built after this module, so only the script has it on the class path. */
    private static void runCommand(String... args) throws ReflectiveOperationException {
        Method execute = Class.forName("io.p2pcomm.internal.cli.Main").getDeclaredMethod("execute", String[].class);
        execute.setAccessible(true);
        assertEquals(0, execute.invoke(null, (Object) args));
    }

    /** The emulator maps a file at any offset, so the alignment that a real kernel insists on is checked here. */
    private static void checkHeap(int pageBytes) throws IOException {
        String name = "p2pcomm-test-" + UUID.randomUUID();
        try (SharedHeap heap = new SharedHeap(1);
                DescriptorMailbox mailbox = new DescriptorMailbox(name)) {
            heap.allocate(1);
            SharedBlock second = heap.allocate(1);
            assertEquals(pageBytes, second.fileOffset());
            Memory.NATIVE.set(ValueLayout.JAVA_LONG, second.address(), -1);
            heap.free(second);
            assertEquals(
                    0, Memory.NATIVE.get(ValueLayout.JAVA_LONG, heap.allocate(1).address()));
            heap.sendTo(name);
            assertEquals(2L * pageBytes, Linux.size(mailbox.receive()));
        }
    }

    private static void checkContract(P2PComm comm) {
        Contract contract = new Contract(comm, Buffers.HOST);
        for (Operation operation : Operation.values()) {
            for (int i = 0; i < COUNTS.length; i++) {
                contract.check(operation, COUNTS[i], false, i % 2 == 0);
                contract.check(operation, COUNTS[i], true, i % 2 == 1);
            }
        }
        contract.checkGroups(11);
        // Long enough for the receiver to try to read the sender's process.
        contract.checkExchange(70_000);
    }
}
