package io.p2pcomm.djl;

import ai.djl.engine.Engine;
import ai.djl.ndarray.BaseNDManager;
import ai.djl.ndarray.NDManager;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.util.Collection;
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
 * <p>DJL has no public hook for this. But an engine's managers form one tree, and each lists its tensors and its child
 * managers in an internal map. We replace those maps with ones that notice when a tensor closes, on any thread.
 */
final class TensorMemory {
    /**
     * Null between passes, of which a process runs one at a time. It is static because the maps that the first instance
     * put in place serve all later ones.
     */
    private static volatile @Nullable Queue<ByteBuffer> held;

    private final Class<?> tensorType;
    private final VarHandle bufferOfTensor;
    private final VarHandle resourcesOfManager;

    /** Watches all managers of the model's engine from now on. Refuses a version of DJL in which it cannot. */
    TensorMemory(NDManager ofModel) {
        // The program may have capped the manager, which then takes only other managers.
        try (NDManager scope = ofModel.newSubManager()) {
            this.tensorType = scope.create(0).getClass();
            this.bufferOfTensor = privateField(tensorType, "dataRef", ByteBuffer.class);
            this.resourcesOfManager = privateField(BaseNDManager.class, "resources", ConcurrentHashMap.class);
            watch(rootOf(scope));
            // The walk gets here only if every manager on the way lists its children.
            if (!(resourcesOfManager.get(scope) instanceof WatchedResources)) {
                throw unknownVersion(null);
            }
        } catch (ReflectiveOperationException e) {
            throw unknownVersion(e);
        }
    }

    private static VarHandle privateField(Class<?> owner, String name, Class<?> type)
            throws ReflectiveOperationException {
        return MethodHandles.privateLookupIn(owner, MethodHandles.lookup()).findVarHandle(owner, name, type);
    }

    private static NDManager rootOf(NDManager manager) {
        NDManager parent = manager.getParentManager();
        return parent == null ? manager : rootOf(parent);
    }

    private static IllegalArgumentException unknownVersion(@Nullable Throwable cause) {
        return new IllegalArgumentException(
                "comm-djl cannot keep the gradients of DJL " + Engine.getDjlVersion()
                        + " safe from the garbage collector; use the version of DJL that comm-djl's POM names",
                cause);
    }

    /** Calls must not overlap. */
    void keepDuring(Runnable passes) {
        held = new ConcurrentLinkedQueue<>();
        try {
            passes.run();
        } finally {
            held = null;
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

    /** If the resource is a manager, replaces its map and those of the managers below it. */
    @SuppressWarnings("unchecked") // A field's type arguments cannot be checked.
    private void watch(AutoCloseable resource) {
        if (resource instanceof BaseNDManager manager) {
            // DJL adds and removes entries under this lock.
            synchronized (manager) {
                Map<String, AutoCloseable> resources = (Map<String, AutoCloseable>) resourcesOfManager.get(manager);
                if (!(resources instanceof WatchedResources)) {
                    resourcesOfManager.set(manager, new WatchedResources(resources));
                    resources.values().forEach(this::watch);
                }
            }
        }
    }

    /** A manager's map. A tensor that closes is removed from it, and a manager that closes goes through its values. */
    @SuppressWarnings("serial") // It is never serialised.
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
