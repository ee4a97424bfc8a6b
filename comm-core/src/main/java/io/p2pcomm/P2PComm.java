package io.p2pcomm;

import io.p2pcomm.internal.api.Checks;
import io.p2pcomm.internal.api.CollectiveCalls;
import io.p2pcomm.internal.api.Growing;
import io.p2pcomm.internal.api.Task;
import io.p2pcomm.internal.api.Tasks;
import io.p2pcomm.internal.api.Unsized;
import io.p2pcomm.internal.engine.Communicator;
import io.p2pcomm.internal.engine.call.Issuer;
import io.p2pcomm.internal.engine.call.Scalars;
import io.p2pcomm.internal.wiring.Membership;
import io.p2pcomm.internal.wiring.Startup;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * One rank's connection to the other ranks of a job, and the operations among them.
 *
 * <p>Any thread may call. All ranks have to call the same collectives in the same order, which is the order in which the
 * blocking and the {@code Async} calls on a communicator begin; threads that cannot agree on one use a {@link #split}
 * each. A send buffer is never written, except where it is the receive buffer, and both are the caller's again once the
 * operation is done. Ranks may use different kinds of memory in one call.
 *
 * <p>A wrong argument throws {@link IllegalArgumentException} before anything is sent. Once a collective has failed with
 * a {@link CommException}, its receive buffer holds nothing of use and every later call fails too; {@link #shrink} gives a
 * communicator that works.
 */
public final class P2PComm implements AutoCloseable {
    private final Membership membership;

    /** Prepares a rank as {@link #P2PComm(String, List, CommOptions)} does, with the default options. */
    public P2PComm(String self, List<String> peers) {
        this(self, peers, CommOptions.defaults());
    }

    /**
     * Prepares a rank for {@link #init}.
     *
     * @param self the address to listen on, as {@code host:port} or {@code [v6]:port}
     * @param peers all ranks' addresses, the same list everywhere; the position of {@code self} in it is the rank
     */
    public P2PComm(String self, List<String> peers, CommOptions options) {
        this(Startup.withPeers(self, peers, options));
    }

    P2PComm(Membership membership) {
        this.membership = membership;
    }

    /** Joins as {@link #fromEnvironment(CommOptions)} does, with the default options. */
    public static P2PComm fromEnvironment() {
        return fromEnvironment(CommOptions.defaults());
    }

    /** Joins the job that a launcher's variables describe. With no job in the environment, the world is this rank alone. */
    public static P2PComm fromEnvironment(CommOptions options) {
        return new P2PComm(Startup.fromEnvironment(options).init());
    }

    /** Joins as {@link #join(Rendezvous, int, int, CommOptions)} does, with the default options. */
    public static P2PComm join(Rendezvous rendezvous, int rank, int worldSize) {
        return join(rendezvous, rank, worldSize, CommOptions.defaults());
    }

    /** Joins a job whose ranks learn each other's addresses at a rendezvous. */
    public static P2PComm join(Rendezvous rendezvous, int rank, int worldSize, CommOptions options) {
        return new P2PComm(Startup.at(rendezvous, rank, worldSize, options).init());
    }

    /**
     * Connects to every peer, whatever order the ranks start in. It may be tried again if it fails.
     *
     * @throws CommTimeoutException naming the ranks that did not come in time
     */
    public void init() {
        membership.init();
    }

    /** Returns this rank's number, from 0. */
    public int rank() {
        return membership.rank();
    }

    /** Returns the number of ranks. */
    public int worldSize() {
        return membership.worldSize();
    }

    /** Returns this rank's number among the job's ranks on this host. Splitting and shrinking do not change it. */
    public int localRank() {
        return membership.place().localRank();
    }

    /** Returns the number of this rank's host. A communicator's hosts are numbered from 0, in the order of their lowest ranks. */
    public int hostIndex() {
        return membership.hostIndexes().get(rank());
    }

    /** Returns how many hosts this communicator's ranks are on. */
    public int hostCount() {
        return Collections.max(membership.hostIndexes()) + 1;
    }

    /** Returns how many of this communicator's ranks are on this host. */
    public int localSize() {
        return Collections.frequency(membership.hostIndexes(), hostIndex());
    }

    /** Returns this rank's GPU, or {@link Device#CPU} if it has none. */
    public Device device() {
        return group().device();
    }

    /**
     * Allocates the memory that moves fastest. This is a local call, and the caller closes the buffer. Host memory starts
     * as zeroes, device memory undefined.
     */
    public CommBuffer allocate(DataType type, long count, Device device) {
        return group().allocate(type, count, device);
    }

    /** Waits until every rank has called it. */
    public void barrier() {
        CollectiveCalls.barrier(group());
    }

    /** Starts {@link #barrier()}. */
    public Request<@Nullable Void> barrierAsync() {
        return CollectiveCalls.barrier(async());
    }

    /** Waits until every rank has called it, with all reporting to {@code root}. */
    public void barrier(int root) {
        CollectiveCalls.barrier(group(), root);
    }

    /** Starts {@link #barrier(int)}. */
    public Request<@Nullable Void> barrierAsync(int root) {
        return CollectiveCalls.barrier(async(), root);
    }

    /** Copies the root's buffer to every other rank's. */
    public void broadcast(CommBuffer buffer, int root) {
        CollectiveCalls.broadcast(group(), buffer, root);
    }

    /** Starts {@link #broadcast(CommBuffer, int)}. */
    public Request<@Nullable Void> broadcastAsync(CommBuffer buffer, int root) {
        return CollectiveCalls.broadcast(async(), buffer, root);
    }

    /** Fills {@code recv} with every rank's {@code send}, in rank order. {@code send} may be this rank's slice of it. */
    public void allgather(CommBuffer send, CommBuffer recv) {
        CollectiveCalls.allgather(group(), send, recv);
    }

    /** Starts {@link #allgather(CommBuffer, CommBuffer)}. */
    public Request<@Nullable Void> allgatherAsync(CommBuffer send, CommBuffer recv) {
        return CollectiveCalls.allgather(async(), send, recv);
    }

    /** As {@link #allgather(CommBuffer, CommBuffer)}, where rank {@code r} gives {@code counts[r]} elements. */
    public void allgatherv(CommBuffer send, CommBuffer recv, long[] counts) {
        CollectiveCalls.allgatherv(group(), send, recv, counts);
    }

    /** Starts {@link #allgatherv(CommBuffer, CommBuffer, long[])}. */
    public Request<@Nullable Void> allgathervAsync(CommBuffer send, CommBuffer recv, long[] counts) {
        return CollectiveCalls.allgatherv(async(), send, recv, counts.clone());
    }

    /** Gathers shares whose lengths only their own ranks know, into a new buffer that the caller closes. */
    public Gathered allgatherv(CommBuffer send) {
        return Unsized.allgatherv(group(), send, Gathered::new).run();
    }

    /** Starts {@link #allgatherv(CommBuffer)}. */
    public Request<Gathered> allgathervAsync(CommBuffer send) {
        return Unsized.allgatherv(group(), send, Gathered::new).start();
    }

    /** Combines every rank's {@code send} into the root's {@code recv}, which may be its {@code send}. Others' are ignored. */
    public void reduce(CommBuffer send, @Nullable CommBuffer recv, ReduceOp op, int root) {
        CollectiveCalls.reduce(group(), send, recv, op, root);
    }

    /** Starts {@link #reduce(CommBuffer, CommBuffer, ReduceOp, int)}. */
    public Request<@Nullable Void> reduceAsync(CommBuffer send, @Nullable CommBuffer recv, ReduceOp op, int root) {
        return CollectiveCalls.reduce(async(), send, recv, op, root);
    }

    /**
     * Returns this communicator's collectives as calls that are ordered on a CUDA stream.
     *
     * @param stream a {@code CUstream}'s value, or 0 for the legacy default stream; without a GPU it is ignored
     */
    public StreamOrdered onStream(long stream) {
        return new StreamOrdered(group(), stream);
    }

    /** Combines every rank's {@code send} into {@code recv}, which may be the same buffer. All ranks get the same bits. */
    public void allreduce(CommBuffer send, CommBuffer recv, ReduceOp op) {
        CollectiveCalls.allreduce(group(), send, recv, op);
    }

    /** Starts {@link #allreduce(CommBuffer, CommBuffer, ReduceOp)}. */
    public Request<@Nullable Void> allreduceAsync(CommBuffer send, CommBuffer recv, ReduceOp op) {
        return CollectiveCalls.allreduce(async(), send, recv, op);
    }

    /** Combines every rank's {@code send}, and gives rank {@code r} share {@code r}. {@code recv} may be that slice of it. */
    public void reduceScatter(CommBuffer send, CommBuffer recv, ReduceOp op) {
        CollectiveCalls.reduceScatter(group(), send, recv, op);
    }

    /** Starts {@link #reduceScatter(CommBuffer, CommBuffer, ReduceOp)}. */
    public Request<@Nullable Void> reduceScatterAsync(CommBuffer send, CommBuffer recv, ReduceOp op) {
        return CollectiveCalls.reduceScatter(async(), send, recv, op);
    }

    /** As {@link #reduceScatter}, where share {@code r} has {@code counts[r]} elements. */
    public void reduceScatterv(CommBuffer send, CommBuffer recv, long[] counts, ReduceOp op) {
        CollectiveCalls.reduceScatterv(group(), send, recv, counts, op);
    }

    /** Starts {@link #reduceScatterv}. */
    public Request<@Nullable Void> reduceScattervAsync(CommBuffer send, CommBuffer recv, long[] counts, ReduceOp op) {
        return CollectiveCalls.reduceScatterv(async(), send, recv, counts.clone(), op);
    }

    /** Fills the root's {@code recv} with every rank's {@code send}, in rank order. Other ranks' {@code recv} is ignored. */
    public void gather(CommBuffer send, @Nullable CommBuffer recv, int root) {
        CollectiveCalls.gather(group(), send, recv, root);
    }

    /** Starts {@link #gather(CommBuffer, CommBuffer, int)}. */
    public Request<@Nullable Void> gatherAsync(CommBuffer send, @Nullable CommBuffer recv, int root) {
        return CollectiveCalls.gather(async(), send, recv, root);
    }

    /** As {@link #gather}, where rank {@code r} gives {@code counts[r]} elements. Every rank gives the counts. */
    public void gatherv(CommBuffer send, @Nullable CommBuffer recv, long[] counts, int root) {
        CollectiveCalls.gatherv(group(), send, recv, counts, root);
    }

    /** Starts {@link #gatherv}. */
    public Request<@Nullable Void> gathervAsync(CommBuffer send, @Nullable CommBuffer recv, long[] counts, int root) {
        return CollectiveCalls.gatherv(async(), send, recv, counts.clone(), root);
    }

    /** Gives rank {@code r} share {@code r} of the root's {@code send}. Other ranks' {@code send} is ignored. */
    public void scatter(@Nullable CommBuffer send, CommBuffer recv, int root) {
        CollectiveCalls.scatter(group(), send, recv, root);
    }

    /** Starts {@link #scatter(CommBuffer, CommBuffer, int)}. */
    public Request<@Nullable Void> scatterAsync(@Nullable CommBuffer send, CommBuffer recv, int root) {
        return CollectiveCalls.scatter(async(), send, recv, root);
    }

    /** As {@link #scatter}, where share {@code r} has {@code counts[r]} elements. Every rank gives the counts. */
    public void scatterv(@Nullable CommBuffer send, long[] counts, CommBuffer recv, int root) {
        CollectiveCalls.scatterv(group(), send, counts, recv, root);
    }

    /** Starts {@link #scatterv}. */
    public Request<@Nullable Void> scattervAsync(@Nullable CommBuffer send, long[] counts, CommBuffer recv, int root) {
        return CollectiveCalls.scatterv(async(), send, counts.clone(), recv, root);
    }

    /** Sends share {@code r} of {@code send} to rank {@code r}, and receives share {@code r} of {@code recv} from it. */
    public void alltoall(CommBuffer send, CommBuffer recv) {
        CollectiveCalls.alltoall(group(), send, recv);
    }

    /** Starts {@link #alltoall(CommBuffer, CommBuffer)}. */
    public Request<@Nullable Void> alltoallAsync(CommBuffer send, CommBuffer recv) {
        return CollectiveCalls.alltoall(async(), send, recv);
    }

    /** As {@link #alltoall}, with shares of the given lengths, packed in rank order. */
    public void alltoallv(CommBuffer send, long[] sendCounts, CommBuffer recv, long[] recvCounts) {
        CollectiveCalls.alltoallv(group(), send, sendCounts, recv, recvCounts);
    }

    /** Starts {@link #alltoallv(CommBuffer, long[], CommBuffer, long[])}. */
    public Request<@Nullable Void> alltoallvAsync(
            CommBuffer send, long[] sendCounts, CommBuffer recv, long[] recvCounts) {
        return CollectiveCalls.alltoallv(async(), send, sendCounts.clone(), recv, recvCounts.clone());
    }

    /** Exchanges shares whose lengths only their senders know, into a new buffer that the caller closes. */
    public Gathered alltoallv(CommBuffer send, long[] sendCounts) {
        return Unsized.alltoallv(group(), send, sendCounts, Gathered::new).run();
    }

    /** Starts {@link #alltoallv(CommBuffer, long[])}. */
    public Request<Gathered> alltoallvAsync(CommBuffer send, long[] sendCounts) {
        return Unsized.alltoallv(group(), send, sendCounts.clone(), Gathered::new)
                .start();
    }

    /** Combines the {@code send} of the ranks up to and including this one into {@code recv}, which may be the same. */
    public void prefixSum(CommBuffer send, CommBuffer recv, ReduceOp op) {
        CollectiveCalls.prefixSum(group(), false, send, recv, op, null);
    }

    /** Starts {@link #prefixSum(CommBuffer, CommBuffer, ReduceOp)}. */
    public Request<@Nullable Void> prefixSumAsync(CommBuffer send, CommBuffer recv, ReduceOp op) {
        return CollectiveCalls.prefixSum(async(), false, send, recv, op, null);
    }

    /** As {@link #prefixSum(CommBuffer, CommBuffer, ReduceOp)}, with rank 0's {@code initial} before all else. */
    public void prefixSum(CommBuffer send, CommBuffer recv, ReduceOp op, CommBuffer initial) {
        CollectiveCalls.prefixSum(group(), false, send, recv, op, initial);
    }

    /** Starts {@link #prefixSum(CommBuffer, CommBuffer, ReduceOp, CommBuffer)}. */
    public Request<@Nullable Void> prefixSumAsync(CommBuffer send, CommBuffer recv, ReduceOp op, CommBuffer initial) {
        return CollectiveCalls.prefixSum(async(), false, send, recv, op, initial);
    }

    /** Combines rank 0's {@code initial} and the {@code send} of the ranks before this one into {@code recv}. */
    public void exclusivePrefixSum(CommBuffer send, CommBuffer recv, ReduceOp op, CommBuffer initial) {
        CollectiveCalls.prefixSum(group(), true, send, recv, op, initial);
    }

    /** Starts {@link #exclusivePrefixSum(CommBuffer, CommBuffer, ReduceOp, CommBuffer)}. */
    public Request<@Nullable Void> exclusivePrefixSumAsync(
            CommBuffer send, CommBuffer recv, ReduceOp op, CommBuffer initial) {
        return CollectiveCalls.prefixSum(async(), true, send, recv, op, initial);
    }

    /** Waits for every rank, and returns their blobs in rank order. Each may be from empty to 1 GiB long. */
    public List<byte[]> fence(byte[] blob) {
        return Tasks.fence(group(), blob, Tasks.everyone(group())).run();
    }

    /** Starts {@link #fence(byte[])}. */
    public Request<List<byte[]>> fenceAsync(byte[] blob) {
        return Tasks.fence(group(), blob, Tasks.everyone(group())).start();
    }

    /** As {@link #fence(byte[])}, among some ranks only. The others do not call, and go on undisturbed. */
    public List<byte[]> fence(byte[] blob, Set<Integer> ranks) {
        return Tasks.fence(group(), blob, ranks).run();
    }

    /** Starts {@link #fence(byte[], Set)}. */
    public Request<List<byte[]>> fenceAsync(byte[] blob, Set<Integer> ranks) {
        return Tasks.fence(group(), blob, ranks).start();
    }

    /** Sends a message, in order with the others to that peer under that tag. It may wait for the peer's receive. */
    public void send(CommBuffer buffer, int peer, long tag) {
        Tasks.sendNow(group(), buffer, peer, tag);
    }

    /** Starts {@link #send(CommBuffer, int, long)}. */
    public Request<@Nullable Void> sendAsync(CommBuffer buffer, int peer, long tag) {
        return Tasks.startSend(group(), buffer, peer, tag);
    }

    /** Receives a peer's next message under a tag. A longer one, or another type, is a {@link MismatchException}. */
    public Received recv(CommBuffer buffer, int peer, long tag) {
        return Tasks.recvNow(group(), buffer, peer, tag);
    }

    /** Starts {@link #recv(CommBuffer, int, long)}. */
    public Request<Received> recvAsync(CommBuffer buffer, int peer, long tag) {
        return Tasks.recv(group(), buffer, List.of(peer), tag).start();
    }

    /** Receives the first message under a tag from any of these peers. */
    public Received recv(CommBuffer buffer, Set<Integer> peers, long tag) {
        return Tasks.recv(group(), buffer, peers, tag).run();
    }

    /** Starts {@link #recv(CommBuffer, Set, long)}. */
    public Request<Received> recvAsync(CommBuffer buffer, Set<Integer> peers, long tag) {
        return Tasks.recv(group(), buffer, peers, tag).start();
    }

    /** Receives the first message under a tag from any rank. */
    public Received recvAny(CommBuffer buffer, long tag) {
        return Tasks.recv(group(), buffer, Tasks.everyone(group()), tag).run();
    }

    /** Starts {@link #recvAny(CommBuffer, long)}. */
    public Request<Received> recvAnyAsync(CommBuffer buffer, long tag) {
        return Tasks.recv(group(), buffer, Tasks.everyone(group()), tag).start();
    }

    /** Sends to one rank and receives from one at the same time, so that ranks in a ring cannot block each other. */
    public Received sendrecv(CommBuffer send, int to, CommBuffer recv, int from, long tag) {
        return Tasks.sendrecv(group(), send, to, recv, from, tag);
    }

    /** Waits for a peer's next message under a tag that no receive has taken, gives its count, and leaves it to be received. */
    public Received probe(int peer, long tag) {
        return Tasks.probe(group(), peer, tag);
    }

    /** Returns this communicator's operations on objects. */
    public <T> Values<T> values(Codec<T> codec) {
        return new Values<>(group(), codec);
    }

    /** Sends one number, as a buffer of one element. */
    public void send(long value, int peer, long tag) {
        send(scalars().of(value), peer, tag);
    }

    /** Receives one number. */
    public long recvLong(int peer, long tag) {
        Scalars scalars = scalars();
        CommBuffer number = scalars.of(0L);
        requireOne(recv(number, peer, tag));
        return scalars.longResult();
    }

    /** Returns the root's number. */
    public long broadcast(long value, int root) {
        Scalars scalars = scalars();
        CommBuffer number = scalars.of(value);
        broadcast(number, root);
        return scalars.longResult();
    }

    /** Returns every rank's number, in rank order. */
    public long[] allgather(long value) {
        long[] all = new long[worldSize()];
        allgather(scalars().of(value), CommBuffer.of(all));
        return all;
    }

    /** Returns the combination of every rank's number on the root, and {@code value} elsewhere. */
    public long reduce(long value, ReduceOp op, int root) {
        Scalars scalars = scalars();
        CommBuffer number = scalars.of(value);
        reduce(number, number, op, root);
        return scalars.longResult();
    }

    /** Returns the combination of every rank's number. */
    public long allreduce(long value, ReduceOp op) {
        Scalars scalars = scalars();
        CommBuffer number = scalars.of(value);
        allreduce(number, number, op);
        return scalars.longResult();
    }

    /** Returns the combination of rank 0's {@code initial} and the numbers of the ranks up to and including this one. */
    public long prefixSum(long value, ReduceOp op, long initial) {
        Scalars scalars = scalars();
        CommBuffer number = scalars.of(value);
        prefixSum(number, number, op, scalars.initial(initial));
        return scalars.longResult();
    }

    /** Returns the combination of rank 0's {@code initial} and the numbers of the ranks before this one. */
    public long exclusivePrefixSum(long value, ReduceOp op, long initial) {
        Scalars scalars = scalars();
        CommBuffer number = scalars.of(value);
        exclusivePrefixSum(number, number, op, scalars.initial(initial));
        return scalars.longResult();
    }

    /** Sends one number, as a buffer of one element. */
    public void send(double value, int peer, long tag) {
        send(scalars().of(value), peer, tag);
    }

    /** Receives one number. */
    public double recvDouble(int peer, long tag) {
        Scalars scalars = scalars();
        CommBuffer number = scalars.of(0.0);
        requireOne(recv(number, peer, tag));
        return scalars.doubleResult();
    }

    /** Returns the root's number. */
    public double broadcast(double value, int root) {
        Scalars scalars = scalars();
        CommBuffer number = scalars.of(value);
        broadcast(number, root);
        return scalars.doubleResult();
    }

    /** Returns every rank's number, in rank order. */
    public double[] allgather(double value) {
        double[] all = new double[worldSize()];
        allgather(scalars().of(value), CommBuffer.of(all));
        return all;
    }

    /** Returns the combination of every rank's number on the root, and {@code value} elsewhere. */
    public double reduce(double value, ReduceOp op, int root) {
        Scalars scalars = scalars();
        CommBuffer number = scalars.of(value);
        reduce(number, number, op, root);
        return scalars.doubleResult();
    }

    /** Returns the combination of every rank's number. */
    public double allreduce(double value, ReduceOp op) {
        Scalars scalars = scalars();
        CommBuffer number = scalars.of(value);
        allreduce(number, number, op);
        return scalars.doubleResult();
    }

    /** Returns the combination of rank 0's {@code initial} and the numbers of the ranks up to and including this one. */
    public double prefixSum(double value, ReduceOp op, double initial) {
        Scalars scalars = scalars();
        CommBuffer number = scalars.of(value);
        prefixSum(number, number, op, scalars.initial(initial));
        return scalars.doubleResult();
    }

    /** Returns the combination of rank 0's {@code initial} and the numbers of the ranks before this one. */
    public double exclusivePrefixSum(double value, ReduceOp op, double initial) {
        Scalars scalars = scalars();
        CommBuffer number = scalars.of(value);
        exclusivePrefixSum(number, number, op, scalars.initial(initial));
        return scalars.doubleResult();
    }

    /**
     * Returns a communicator of the ranks that gave the same color, ordered by key and then by rank. It is a collective.
     * The new one shares the connections and none of the traffic, and ends when this one is shut down or aborted.
     */
    public P2PComm split(int color, int key) {
        return Tasks.split(group(), color, key)
                .map(child -> new P2PComm(membership.inSplit(child)))
                .run();
    }

    /**
     * Returns a communicator of the ranks that are left, in their old order. Every survivor has to call it. This one is of
     * no more use, and the caller closes both.
     *
     * <p>At most one side of a partition goes on. A lost rank counts as ended only if it said so, or if its launcher or a rank on
     * its host saw its process go. The call waits up to 5 s for such a witness.
     *
     * @throws CommException unless the survivors are more than half of the ranks that are not known to have ended, or exactly
     *     half with the lowest of them
     */
    public P2PComm shrink() {
        return group().shrink(survivors -> new P2PComm(membership.among(survivors)));
    }

    /**
     * Takes in the processes that are waiting at the job's rendezvous, where they have called {@link #fromEnvironment} or
     * {@link #join}. Every rank has to call it. Members keep their order, and newcomers follow. With nobody waiting it costs
     * one small broadcast. The first call starts to watch the rendezvous, so a newcomer may need a later one.
     *
     * @return the larger communicator, after which the caller closes this one; or empty
     * @throws IllegalStateException on a split, if the job did not join at an address or in a folder, or if it has no
     *     identity: a {@linkplain CommOptions.Builder#jobId job id}, or a launcher's name for this very job
     */
    public Optional<P2PComm> grow() {
        return Growing.grow(membership).map(P2PComm::new);
    }

    /** Returns whether this process came into its job by a {@link #grow}. */
    public boolean joinedLate() {
        return membership.generations().joinedLate();
    }

    /**
     * Sets how long this rank's later calls on this communicator may wait. Those that it is later split, shrunk or grown to
     * begin with the same. Zero means no deadline and no warning of a long wait; a dead or frozen peer is still noticed.
     */
    public void setOperationTimeout(Duration timeout) {
        group().setOperationTimeout(Checks.notNegative(timeout));
    }

    /**
     * Returns a future of the exception that the next call would throw. It completes when this communicator fails, also while
     * no call is pending. A peer that shuts down or exits counts once it has been gone for a second, so that the end of a job
     * is no failure. Closing this communicator before then cancels the future.
     *
     * <p>Callbacks run outside the communicator's own work, and may block and call it. This is a local call, and cheap enough
     * for each readiness probe to ask {@code onFailure().isDone()}.
     */
    public CompletableFuture<CommException> onFailure() {
        return group().onFailure();
    }

    /** Fails this rank's operations, present and future, and tells the peers. It never waits for them. */
    public void abort() {
        membership.abort();
    }

    /** Returns the recent and current operations of this rank, or what they were at the failure, as text for people. */
    public String diagnostics() {
        return group().diagnostics();
    }

    /** Returns this rank's calls, bytes and waits on this communicator so far. This is a local call. */
    public CommStats stats() {
        return new CommStats(group().totals());
    }

    /**
     * Finishes the sends and collectives in flight, cancels unmatched receives, and lets go of all that the communicator
     * holds. Slower peers still get what was sent to them. A second call does nothing.
     *
     * @throws CommException if something could not be delivered, or ranks disagreed, and no call has thrown that yet
     */
    public void shutdown() {
        membership.shutDown();
    }

    /** The same as {@link #shutdown}. */
    @Override
    public void close() {
        shutdown();
    }

    @Override
    public String toString() {
        return "P2PComm[" + membership + "]";
    }

    private Communicator group() {
        return membership.group();
    }

    private Scalars scalars() {
        return group().blankCall().scalars();
    }

    private Issuer<Request<@Nullable Void>> async() {
        Communicator group = group();
        return Issuer.of(
                group.members(), call -> Task.withoutResult(group, call).start());
    }

    private static void requireOne(Received message) {
        if (message.count() != 1) {
            throw new MismatchException(
                    "rank " + message.source() + " sent an empty message where a number was expected");
        }
    }
}
