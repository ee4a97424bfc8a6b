import io.p2pcomm.CommAbortedException;
import io.p2pcomm.CommBuffer;
import io.p2pcomm.CommException;
import io.p2pcomm.MismatchException;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import java.io.IOException;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.stream.LongStream;

/**
 * Tensor-parallel inference behind HTTP. Each process holds one shard of a {@link Transformer}. The one with shard 0 takes
 * the requests, and the others wait for it. When a process is lost, the others keep their shards and its replacement loads
 * the missing one.
 *
 * <pre>
 * scripts/p2pcomm launch -n 4 --replace 3 examples/serving/Server.java 8080
 * curl -d 'Once upon a time' 'localhost:8080/generate?tokens=8'
 * </pre>
 */
public class Server implements AutoCloseable {
    private static final int NO_SHARD = -1;

    private final int port;

    /** All processes. A replacement comes last here, whichever shard it takes. */
    private P2PComm job;

    private int shard;
    private int shards;
    private Transformer model;
    private Frontend frontend;

    Server(P2PComm job, int port) {
        this.job = job;
        this.port = port;
        shard = job.joinedLate() ? NO_SHARD : job.rank();
        shards = job.joinedLate() ? 0 : job.worldSize();
    }

    public static void main(String[] args) throws IOException, InterruptedException {
        int port = args.length > 0 ? Integer.parseInt(args[0]) : 8080;
        // In a replacement, this waits for the others' next grow().
        try (Server server = new Server(P2PComm.fromEnvironment(), port)) {
            server.run();
        }
    }

    private void run() throws IOException, InterruptedException {
        while (true) {
            try {
                awaitEveryShard();
                // A split orders its ranks by their keys, so in this one a rank's number is its shard's.
                serve(job.split(0, shard));
            } catch (MismatchException | CommAbortedException bug) {
                throw bug;
            } catch (CommException lost) {
                moveTo(job.shrink());
            }
        }
    }

    /** Takes in replacements until there is a process for each shard, and gives them the shards that nobody holds. */
    private void awaitEveryShard() throws InterruptedException {
        shards = (int) job.allreduce(shards, ReduceOp.MAX);
        if (shards == 0 || Transformer.SLICES % shards != 0) {
            throw new IllegalArgumentException("the number of ranks has to divide " + Transformer.SLICES);
        }
        while (job.worldSize() < shards) {
            Thread.sleep(100);
            Optional<P2PComm> larger = job.grow();
            if (larger.isPresent()) {
                moveTo(larger.get());
                // The newcomers are at the start of this method.
                job.allreduce(shards, ReduceOp.MAX);
            }
        }
        List<Long> held = Arrays.stream(job.allgather(shard)).boxed().toList();
        if (shard == NO_SHARD) {
            long newcomersBefore = held.stream()
                    .limit(job.rank())
                    .filter(each -> each == NO_SHARD)
                    .count();
            shard = (int) LongStream.range(0, shards)
                    .filter(each -> !held.contains(each))
                    .skip(newcomersBefore)
                    .findFirst()
                    .orElseThrow(() -> new IllegalStateException("every shard has a process already"));
        }
    }

    /** Ends only by throwing the communicator's failure. */
    private void serve(P2PComm comm) throws IOException {
        // Workers may wait for days for the next request.
        comm.setOperationTimeout(Duration.ZERO);
        if (model == null) {
            model = new Transformer(shard, shards);
            System.out.printf(
                    "process %d has loaded shard %d of %d%n",
                    ProcessHandle.current().pid(), shard, shards);
        }
        comm.barrier();
        while (comm.rank() != 0) {
            int[] request = new int[2 + Transformer.CONTEXT];
            comm.broadcast(CommBuffer.of(request), 0);
            model.generate(comm, Arrays.copyOfRange(request, 2, 2 + request[0]), request[1]);
        }
        Frontend.Generator generator = (prompt, count) -> lead(comm, prompt, count);
        if (frontend == null) {
            frontend = new Frontend(port, generator, comm.onFailure());
        } else {
            frontend.resume(generator, comm.onFailure());
        }
        System.out.println("serving on port " + frontend.port());
        throw frontend.awaitFailure();
    }

    /** Hands a request to the workers, as the prompt's length, the count and the prompt, and then does rank 0's part. */
    private int[] lead(P2PComm comm, int[] prompt, int count) {
        int[] request = new int[2 + Transformer.CONTEXT];
        request[0] = prompt.length;
        request[1] = count;
        System.arraycopy(prompt, 0, request, 2, prompt.length);
        comm.broadcast(CommBuffer.of(request), 0);
        return model.generate(comm, prompt, count);
    }

    /** Closing a communicator closes its splits too. */
    private void moveTo(P2PComm next) {
        P2PComm old = job;
        job = next;
        old.close();
    }

    @Override
    public void close() {
        if (frontend != null) {
            frontend.close();
        }
        job.close();
    }
}
