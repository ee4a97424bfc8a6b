package io.p2pcomm.djl;

import static java.util.Objects.requireNonNull;

import ai.djl.engine.Engine;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.NDScope;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Keeps the memory of new tensors alive from a forward pass to the end of its backward pass.
 *
 * <p>DJL puts a tensor that is made from Java values in a direct buffer, and lets go of that when the tensor is closed, even
 * if PyTorch has saved it for the backward pass. Every {@code x.mul(0.5)} does so, and after a garbage collection its
 * gradient is made of freed memory. DJL has no public hook for this. But it shows each new tensor to the thread's innermost
 * {@link NDScope}, so a stand-in for that scope can take hold of the buffers.
 */
final class TensorMemory {
    private final Class<?> tensorType;
    private final VarHandle bufferOfTensor;
    private final VarHandle tensorsOfScope;
    private final ThreadLocal<Deque<NDScope>> openScopes;

    /** Refuses a version of DJL whose private fields are not the known ones. */
    @SuppressWarnings("unchecked") // A field's type arguments cannot be checked.
    TensorMemory(NDManager manager) {
        try (NDArray sample = manager.create(0)) {
            MethodHandles.Lookup scopes = MethodHandles.privateLookupIn(NDScope.class, MethodHandles.lookup());
            this.tensorType = sample.getClass();
            this.bufferOfTensor = MethodHandles.privateLookupIn(tensorType, MethodHandles.lookup())
                    .findVarHandle(tensorType, "dataRef", ByteBuffer.class);
            this.tensorsOfScope = scopes.findVarHandle(NDScope.class, "resources", IdentityHashMap.class);
            this.openScopes = (ThreadLocal<Deque<NDScope>>)
                    scopes.findStaticVarHandle(NDScope.class, "SCOPE_STACK", ThreadLocal.class)
                            .get();
        } catch (ReflectiveOperationException e) {
            throw new IllegalArgumentException(
                    "comm-djl cannot keep the gradients of DJL " + Engine.getDjlVersion()
                            + " safe from the garbage collector; use the version of DJL that comm-djl's POM names",
                    e);
        }
    }

    /** Covers the tensors that this thread makes. The program's own scopes, around the passes or in them, work as ever. */
    void keepDuring(Runnable passes) {
        Deque<NDScope> before = openScopes.get();
        openScopes.set(new WatchedScopes(before));
        try {
            passes.run();
        } finally {
            openScopes.set(before);
        }
    }

    /** The program's open scopes, which name the stand-in as the innermost. */
    @SuppressWarnings("serial") // It lives for one call.
    private final class WatchedScopes extends ArrayDeque<NDScope> {
        private final NDScope standIn = new NDScope();

        WatchedScopes(Deque<NDScope> open) {
            // A new scope opens itself.
            standIn.close();
            addAll(open);
            tensorsOfScope.set(standIn, new BufferHolder(this));
        }

        @Override
        public boolean isEmpty() {
            return false;
        }

        @Override
        public NDScope getLast() {
            return standIn;
        }
    }

    /** Holds each new tensor's buffer, and hands the tensor on to the scope that it was meant for. */
    @SuppressWarnings("serial") // It lives for one call.
    private final class BufferHolder extends IdentityHashMap<NDArray, NDArray> {
        private final List<ByteBuffer> buffers = new ArrayList<>();
        private final Deque<NDScope> open;

        BufferHolder(Deque<NDScope> open) {
            this.open = open;
        }

        @Override
        public @Nullable NDArray put(NDArray tensor, NDArray same) {
            if (tensorType.isInstance(tensor) && bufferOfTensor.get(tensor) instanceof ByteBuffer buffer) {
                buffers.add(buffer);
            }
            NDScope innermost = open.peekLast();
            return innermost == null ? null : tensorsOf(innermost).put(tensor, same);
        }

        @Override
        public @Nullable NDArray remove(Object tensor) {
            NDScope innermost = open.peekLast();
            return innermost == null ? null : tensorsOf(innermost).remove(tensor);
        }

        @SuppressWarnings("unchecked") // A field's type arguments cannot be checked.
        private Map<NDArray, NDArray> tensorsOf(NDScope scope) {
            return (Map<NDArray, NDArray>) requireNonNull(tensorsOfScope.get(scope));
        }
    }
}
