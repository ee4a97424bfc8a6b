package io.p2pcomm.cuda;

import static io.p2pcomm.DataType.INT32;
import static org.junit.jupiter.api.Assertions.assertEquals;

import io.p2pcomm.Algorithm;
import io.p2pcomm.CommOptions;
import io.p2pcomm.CommOptions.Cuda;
import io.p2pcomm.P2PComm;
import io.p2pcomm.internal.schedule.Operation;
import io.p2pcomm.testing.Buffers;
import io.p2pcomm.testing.Contract;
import io.p2pcomm.testing.Link;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import jcuda.driver.CUdeviceptr;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** Every operation by algorithm and link, blocking and async, on device memory, against a sequential reference. */
@ExtendWith(TestDriver.class)
@Tag("slow")
class DeviceContractTest {
    /** In elements: none, an eager message, and one past the eager limit of device memory. */
    private static final int[] COUNTS = {0, 7, 8193};

    static Stream<Arguments> jobs() {
        List<List<Algorithm>> sets = new ArrayList<>(Contract.algorithmSets());
        sets.add(List.of());
        Stream<Arguments> everyAlgorithm = sets.stream()
                .flatMap(forced -> Stream.of(
                        Arguments.of(Link.MEMORY, Cuda.IPC, 4, true, forced),
                        Arguments.of(Link.SHM, Cuda.AUTO, 3, false, forced),
                        Arguments.of(Link.TCP, Cuda.STAGED, 3, true, forced)));
        return Stream.concat(
                everyAlgorithm,
                Stream.of(
                        Arguments.of(Link.MEMORY, Cuda.STAGED, 5, false, List.of()),
                        Arguments.of(Link.SHM, Cuda.STAGED, 2, true, List.of())));
    }

    @ParameterizedTest(name = "{0} {1} x{2}, kernels on the stand-in: {3}, forcing {4}")
    @MethodSource("jobs")
    void matchesTheReference(Link link, Cuda cuda, int ranks, boolean kernels, List<Algorithm> forced) {
        TestDriver.set("STANDIN_KERNELS", kernels ? "1" : "0");
        int launches = TestDriver.REAL ? 0 : TestDriver.count("launches");
        CommOptions.Builder options = CommOptions.builder().cuda(cuda).operationTimeout(Duration.ofSeconds(60));
        forced.forEach(options::algorithm);

        link.run(ranks, options, comm -> check(comm, Contract.operationsOf(forced)));

        if (!TestDriver.REAL && Contract.operationsOf(forced).contains(Operation.ALLREDUCE)) {
            assertEquals(kernels, TestDriver.count("launches") > launches, "whether kernels were launched");
        }
    }

    static void check(P2PComm comm, List<Operation> operations) {
        for (Operation operation : operations) {
            try (Application app = new Application(comm.device())) {
                Buffers onDevice = onDevice(app);
                Buffers mixed = (own, count, arena, turn) ->
                        (turn % 7 < 4 ? onDevice : Buffers.HOST).make(own, count, arena, turn);
                Contract devices = new Contract(comm, onDevice);
                Contract both = new Contract(comm, mixed);
                for (int count : COUNTS) {
                    devices.check(operation, count, false, false);
                    devices.check(operation, count, true, false);
                    devices.check(operation, count, count == 7, true);
                    both.check(operation, count, count != 7, false);
                    both.check(operation, count, count == 7, true);
                }
            }
        }
    }

    private static Buffers onDevice(Application app) {
        return (comm, count, _, turn) -> {
            if (turn % 3 == 0) {
                return comm.allocate(INT32, count, comm.device());
            }
            CUdeviceptr memory = app.allocate(4L * count + 12).withByteOffset(12);
            return turn % 3 == 1
                    ? CudaBuffers.wrap(memory, INT32, count, app.stream)
                    : CudaBuffers.register(comm, memory, INT32, count, app.stream);
        };
    }
}
