package io.p2pcomm.failure;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.CommAbortedException;
import io.p2pcomm.CommBuffer;
import io.p2pcomm.CommException;
import io.p2pcomm.CommOptions;
import io.p2pcomm.DataType;
import io.p2pcomm.LocalJob;
import io.p2pcomm.P2PComm;
import io.p2pcomm.PeerFailedException;
import io.p2pcomm.ReduceOp;
import java.lang.foreign.Arena;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What goes wrong in a rank's own process is that rank's fault. */
class OwnFaultTest {
    private static final int BYTES = 4 << 20;

    @ParameterizedTest
    @CsvSource({"false, false", "false, true", "true, false", "true, true"})
    void aMappedFileThatWasCutShort(boolean portable, boolean sending, @TempDir Path folder) {
        CommOptions tcp = CommOptions.builder()
                .transport(CommOptions.Transport.TCP)
                .portable(portable)
                .build();
        LocalJob.run(2, LocalJob.Network.LOOPBACK, tcp, comm -> {
            if (comm.rank() == 1) {
                PeerFailedException told = assertThrows(PeerFailedException.class, () -> {
                    move(comm, CommBuffer.of(new byte[BYTES]), !sending);
                    comm.barrier();
                });
                assertEquals(0, told.rank());
                return;
            }
            try (Arena arena = Arena.ofConfined();
                    FileChannel file = FileChannel.open(
                            folder.resolve("mapped"),
                            StandardOpenOption.CREATE,
                            StandardOpenOption.READ,
                            StandardOpenOption.WRITE)) {
                CommBuffer mapped =
                        CommBuffer.of(file.map(FileChannel.MapMode.READ_WRITE, 0, BYTES, arena), DataType.INT8);
                file.truncate(64 << 10);
                CommAbortedException thrown =
                        assertThrows(CommAbortedException.class, () -> move(comm, mapped, sending));
                assertTrue(thrown.getMessage().contains("cut short"), thrown.getMessage());
            }
        });
    }

    private static void move(P2PComm comm, CommBuffer buffer, boolean sending) {
        if (sending) {
            comm.send(buffer, 1 - comm.rank(), 0);
        } else {
            comm.recv(buffer, 1 - comm.rank(), 0);
        }
    }

    @Test
    void anOperatorThatCallsTheCommunicatorIsRefusedBeforeThatHasAnyEffect() {
        LocalJob.run(2, LocalJob.Network.IN_MEMORY, comm -> {
            int peer = 1 - comm.rank();
            ReduceOp meddling = ReduceOp.of("meddling", (_, left, _, result) -> {
                List<Executable> calls = List.of(
                        () -> comm.send(1L, peer, 0), comm::barrier, comm::barrierAsync, comm::shrink, comm::close);
                calls.forEach(call -> assertThrows(IllegalStateException.class, call));
                result.copyFrom(left);
            });
            long[] values = {7};
            comm.allreduce(CommBuffer.of(values), CommBuffer.of(values), meddling);
            assertEquals(7, values[0]);
            comm.send(2L, peer, 0);
            assertEquals(2, comm.recvLong(peer, 0));
        });
    }

    @Test
    void everyLaterCallHasTheCauseOfTheAbort() {
        LocalJob.run(2, LocalJob.Network.IN_MEMORY, comm -> {
            ArithmeticException cause = new ArithmeticException();
            ReduceOp failing = ReduceOp.of("failing", (_, _, _, _) -> {
                throw cause;
            });
            CommBuffer buffer = CommBuffer.of(new long[1]);
            CommException first = assertThrows(CommException.class, () -> comm.allreduce(buffer, buffer, failing));
            for (int i = 0; i < 3; i++) {
                CommException later = assertThrows(first.getClass(), () -> comm.recv(buffer, 1 - comm.rank(), 0));
                assertSame(later instanceof CommAbortedException ? cause : null, later.getCause());
            }
        });
    }
}
