package io.p2pcomm.djl;

import ai.djl.engine.Engine;
import ai.djl.ndarray.BaseNDManager;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.NDScope;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Collection;
import java.util.Deque;
import java.util.IdentityHashMap;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.jspecify.annotations.Nullable;

/**
 * Keeps tensors' memory alive from a forward pass to the end of its backward pass.
 *
 * <p>DJL puts a tensor's values from Java in a direct buffer, and lets go of that when the tensor is closed, even if
 * PyTorch has saved it for the backward pass. Every {@code x.mul(0.5)} does so, and after a garbage collection its
 * gradient is made of freed memory.
 *
 * <p>DJL has no public hook for this, so two of its private maps serve. The thread's innermost {@link NDScope} is shown
 * each new tensor. That leads to the managers in use, which are shown each tensor that closes. So they also catch one that
 * is older than the pass, was made on another thread, or got a new buffer from {@code set}.
 */
@SuppressWarnings({"unchecked", "serial"}) // A field's type arguments cannot be checked, and nothing is serialised.
final class TensorMemory {
    private final Class<?> tensorType;
    private final VarHandle bufferOfTensor;
    private final VarHandle tensorsOfScope;
    private final VarHandle resourcesOfManager;
    private final ThreadLocal<Deque<NDScope>> openScopes;

    /** Refuses a version of DJL whose private fields are not the known ones. */
    TensorMemory(NDManager manager) {
        try (NDArray sample = manager.create(0)) {
            this.tensorType = sample.getClass();
            this.bufferOfTensor = inside(tensorType).findVarHandle(tensorType, "dataRef", ByteBuffer.class);
            this.tensorsOfScope =
                    inside(NDScope.class).findVarHandle(NDScope.class, "resources", IdentityHashMap.class);
            this.resourcesOfManager = inside(BaseNDManager.class)
                    .findVarHandle(BaseNDManager.class, "resources", ConcurrentHashMap.class);
            this.openScopes = (ThreadLocal<Deque<NDScope>>) inside(NDScope.class)
                    .findStaticVarHandle(NDScope.class, "SCOPE_STACK", ThreadLocal.class)
                    .get();
        } catch (ReflectiveOperationException e) {
            throw new IllegalArgumentException(
                    "comm-djl cannot keep the gradients of DJL " + Engine.getDjlVersion()
                            + " safe from the garbage collector; use the version of DJL that comm-djl's POM names",
                    e);
        }
    }

    private static MethodHandles.Lookup inside(Class<?> type) throws IllegalAccessException {
        return MethodHandles.privateLookupIn(type, MethodHandles.lookup());
    }

    /** The program's own scopes work as they do without this. Calls must not be nested. */
    void keepDuring(Runnable passes) {
        Hold hold = new Hold();
        Deque<NDScope> own = openScopes.get();
        Deque<NDScope> watched = new WatchedScopes(own, hold);
        openScopes.set(watched);
        try {
            passes.run();
        } finally {
            hold.buffers = null;
            own.clear();
            own.addAll(watched);
            openScopes.set(own);
        }
    }

    /** The buffers of one call. Managers go on referring to it afterwards, when it takes no more. */
    private final class Hold {
        volatile @Nullable Queue<ByteBuffer> buffers = new ConcurrentLinkedQueue<>();

        void add(@Nullable Object resource) {
            Queue<ByteBuffer> held = buffers;
            if (held != null
                    && tensorType.isInstance(resource)
                    && bufferOfTensor.get(resource) instanceof ByteBuffer buffer) {
                held.add(buffer);
            }
        }

        void watch(BaseNDManager manager) {
            // DJL changes the map under this lock.
            synchronized (manager) {
                Map<String, AutoCloseable> resources = (Map<String, AutoCloseable>) resourcesOfManager.get(manager);
                if (resources instanceof WatchedResources watched) {
                    watched.hold = this;
                } else {
                    resourcesOfManager.set(manager, new WatchedResources(resources, this));
                }
            }
        }
    }

    /** The program's open scopes, which name a stand-in as the innermost. */
    private final class WatchedScopes extends ArrayDeque<NDScope> {
        private final NDScope standIn = new NDScope();

        WatchedScopes(Deque<NDScope> open, Hold hold) {
            // A new scope opens itself.
            standIn.close();
            addAll(open);
            tensorsOfScope.set(standIn, new NewTensors(this, hold));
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

    /** The stand-in's map, which hands each tensor on to the scope that it was meant for. */
    private final class NewTensors extends IdentityHashMap<NDArray, NDArray> {
        private final Deque<NDScope> open;
        private final Hold hold;

        NewTensors(Deque<NDScope> open, Hold hold) {
            this.open = open;
            this.hold = hold;
        }

        @Override
        public @Nullable NDArray put(NDArray tensor, NDArray same) {
            hold.add(tensor);
            if (tensor.getManager() instanceof BaseNDManager manager) {
                hold.watch(manager);
            }
            NDScope innermost = open.peekLast();
            return innermost == null ? null : tensorsOf(innermost).put(tensor, same);
        }

        @Override
        public @Nullable NDArray remove(Object tensor) {
            NDScope innermost = open.peekLast();
            return innermost == null ? null : tensorsOf(innermost).remove(tensor);
        }

        private Map<NDArray, NDArray> tensorsOf(NDScope scope) {
            return (Map<NDArray, NDArray>) tensorsOfScope.get(scope);
        }
    }

    /** A manager's map. A tensor that closes is removed from it, and a manager that closes goes through its values. */
    private static final class WatchedResources extends ConcurrentHashMap<String, AutoCloseable> {
        volatile Hold hold;

        WatchedResources(Map<String, AutoCloseable> resources, Hold hold) {
            super(resources);
            this.hold = hold;
        }

        @Override
        public @Nullable AutoCloseable remove(Object id) {
            AutoCloseable resource = super.remove(id);
            hold.add(resource);
            return resource;
        }

        @Override
        public Collection<AutoCloseable> values() {
            super.values().forEach(hold::add);
            return super.values();
        }
    }
}
