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
 * <p>DJL has no public hook for this, so two of its private maps serve. A manager's is shown each tensor that closes, on
 * any thread. The model's managers are watched from the start. Others are found through the thread's innermost
 * {@link NDScope}, whose map is shown each new tensor.
 */
@SuppressWarnings({"unchecked", "serial"}) // A field's type arguments cannot be checked, and nothing is serialised.
final class TensorMemory {
    /** Null between passes. DJL lets a process collect gradients for only one at a time. */
    private static volatile @Nullable Queue<ByteBuffer> held;

    private final Class<?> tensorType;
    private final VarHandle bufferOfTensor;
    private final VarHandle tensorsOfScope;
    private final VarHandle resourcesOfManager;
    private final ThreadLocal<Deque<NDScope>> openScopes;

    /** Refuses a version of DJL whose private fields are not the known ones. */
    TensorMemory(NDManager ofModel) {
        // The program may have capped the manager, which then takes only other managers.
        try (NDManager scope = ofModel.newSubManager()) {
            this.tensorType = scope.create(0).getClass();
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
        watch(ofModel);
    }

    private static MethodHandles.Lookup inside(Class<?> type) throws IllegalAccessException {
        return MethodHandles.privateLookupIn(type, MethodHandles.lookup());
    }

    /** The program's own scopes work as they do without this. Calls must not overlap. */
    void keepDuring(Runnable passes) {
        Deque<NDScope> own = openScopes.get();
        Deque<NDScope> watched = new WatchedScopes(own);
        openScopes.set(watched);
        held = new ConcurrentLinkedQueue<>();
        try {
            passes.run();
        } finally {
            held = null;
            own.clear();
            own.addAll(watched);
            openScopes.set(own);
        }
    }

    private void hold(@Nullable Object resource) {
        Queue<ByteBuffer> buffers = held;
        if (buffers != null
                && tensorType.isInstance(resource)
                && bufferOfTensor.get(resource) instanceof ByteBuffer buffer) {
            buffers.add(buffer);
        }
    }

    /** If it is a manager, watches it and those below it for good. */
    private void watch(AutoCloseable resource) {
        if (resource instanceof BaseNDManager manager) {
            // DJL changes the map under this lock.
            synchronized (manager) {
                Map<String, AutoCloseable> resources = (Map<String, AutoCloseable>) resourcesOfManager.get(manager);
                if (!(resources instanceof WatchedResources)) {
                    resourcesOfManager.set(manager, new WatchedResources(resources));
                    resources.values().forEach(this::watch);
                }
            }
        }
    }

    /** The program's open scopes, which name a stand-in as the innermost. */
    private final class WatchedScopes extends ArrayDeque<NDScope> {
        private final NDScope standIn = new NDScope();

        WatchedScopes(Deque<NDScope> open) {
            // A new scope opens itself.
            standIn.close();
            addAll(open);
            tensorsOfScope.set(standIn, new NewTensors(this));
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

        NewTensors(Deque<NDScope> open) {
            this.open = open;
        }

        @Override
        public @Nullable NDArray put(NDArray tensor, NDArray same) {
            // The engine's own manager, to which a detached tensor belongs, lists no tensors.
            hold(tensor);
            watch(tensor.getManager());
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
    private final class WatchedResources extends ConcurrentHashMap<String, AutoCloseable> {
        WatchedResources(Map<String, AutoCloseable> resources) {
            super(resources);
        }

        @Override
        public @Nullable AutoCloseable put(String id, AutoCloseable resource) {
            watch(resource);
            return super.put(id, resource);
        }

        @Override
        public @Nullable AutoCloseable remove(Object id) {
            AutoCloseable resource = super.remove(id);
            hold(resource);
            return resource;
        }

        @Override
        public Collection<AutoCloseable> values() {
            super.values().forEach(TensorMemory.this::hold);
            return super.values();
        }
    }
}
