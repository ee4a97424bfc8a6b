package io.p2pcomm;

import io.p2pcomm.internal.api.CollectiveCalls;
import io.p2pcomm.internal.engine.Communicator;
import io.p2pcomm.internal.engine.call.Issuer;
import org.jspecify.annotations.Nullable;

/**
 * A communicator's collectives, ordered on one CUDA stream; see {@link P2PComm#onStream}. Each runs after the work that
 * was queued on the stream before it, and work that is queued afterwards sees its result. Once warm, a call waits
 * for neither the device nor a peer.
 *
 * <p><b>A result counts only once its request has succeeded.</b> After a failure the stream goes on, with garbage in the
 * receive buffer. Later work on the same stream may reuse a buffer at once; close or free it when its request is done.
 *
 * <p>With host buffers, a concatenation or no GPU, or where the driver cannot order the call, it waits for the stream and is finished when
 * it returns. Either way all ranks have to make it through this class, in the communicator's order of collectives.
 * Calls on different communicators have to be made in one order on all ranks.
 *
 * <p>A call first waits for this process's earlier ordinary collectives on device memory. It throws
 * {@link IllegalStateException} while a send or receive on device memory is unfinished, or the stream is being captured
 * into a graph, and {@link IllegalArgumentException} for the caller's own operator on device memory.
 */
public final class StreamOrdered {
    private final Issuer<Request<@Nullable Void>> onStream;

    StreamOrdered(Communicator group, long stream) {
        this.onStream = Issuer.of(group.members(), call -> group.startOn(stream, call));
    }

    /** Queues {@link P2PComm#allgather(CommBuffer, CommBuffer)}. */
    public Request<@Nullable Void> allgather(CommBuffer send, CommBuffer recv) {
        return CollectiveCalls.allgather(onStream, send, recv);
    }

    /** Queues {@link P2PComm#allreduce(CommBuffer, CommBuffer, ReduceOp)}, which gives the same bits. */
    public Request<@Nullable Void> allreduce(CommBuffer send, CommBuffer recv, ReduceOp op) {
        return CollectiveCalls.allreduce(onStream, send, recv, op);
    }

    /** Queues {@link P2PComm#reduceScatter}, which gives the same bits. */
    public Request<@Nullable Void> reduceScatter(CommBuffer send, CommBuffer recv, ReduceOp op) {
        return CollectiveCalls.reduceScatter(onStream, send, recv, op);
    }

    /** Queues {@link P2PComm#broadcast(CommBuffer, int)}. */
    public Request<@Nullable Void> broadcast(CommBuffer buffer, int root) {
        return CollectiveCalls.broadcast(onStream, buffer, root);
    }

    /** Queues {@link P2PComm#alltoall}. */
    public Request<@Nullable Void> alltoall(CommBuffer send, CommBuffer recv) {
        return CollectiveCalls.alltoall(onStream, send, recv);
    }
}
