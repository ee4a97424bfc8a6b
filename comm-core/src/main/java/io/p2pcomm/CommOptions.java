package io.p2pcomm;

import java.nio.file.Path;
import java.time.Duration;
import java.util.EnumSet;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * A communicator's settings. Each one that is not set here comes from its {@code P2PCOMM_*} variable, or else has its
 * default; the accessors show only what was set here. Immutable.
 */
public final class CommOptions {
    /** How bytes travel between ranks. One that is asked for by name and cannot be had is an error. */
    public enum Transport {
        /** Shared memory on one host, otherwise TCP. */
        AUTO,
        /** Shared memory only. */
        SHM,
        /** TCP only. */
        TCP
    }

    /** Whether the C library in the jar copies and reduces host memory. The results are the same either way. */
    public enum Native {
        /** Where it can be loaded. */
        AUTO,
        /** Always: it is an error if it cannot be loaded. */
        ON,
        /** Never. */
        OFF
    }

    /** How bytes travel between two device buffers. One that is asked for by name and cannot be had is an error. */
    public enum Cuda {
        /** CUDA IPC where it works, otherwise staging. */
        AUTO,
        /** CUDA IPC only. */
        IPC,
        /** Through pinned host memory. */
        STAGED,
        /** No GPU is used. */
        OFF
    }

    private final Builder set;

    private CommOptions(Builder builder) {
        this.set = new Builder(builder);
    }

    /** Returns options with nothing set. */
    public static CommOptions defaults() {
        return builder().build();
    }

    /** Returns a builder with nothing set. */
    public static Builder builder() {
        return new Builder();
    }

    /** Returns a builder that starts from these options. */
    public Builder toBuilder() {
        return new Builder(set);
    }

    /** See {@link Builder#transport}. */
    public Optional<Transport> transport() {
        return Optional.ofNullable(set.transport);
    }

    /** See {@link Builder#sockets}. */
    public Optional<Integer> sockets() {
        return Optional.ofNullable(set.sockets);
    }

    /** See {@link Builder#fabric}. */
    public Optional<String> fabric() {
        return Optional.ofNullable(set.fabric);
    }

    /** See {@link Builder#cuda}. */
    public Optional<Cuda> cuda() {
        return Optional.ofNullable(set.cuda);
    }

    /** See {@link Builder#device}. */
    public Optional<Device> device() {
        return Optional.ofNullable(set.device);
    }

    /** See {@link Builder#nativeKernels}. */
    public Optional<Native> nativeKernels() {
        return Optional.ofNullable(set.nativeKernels);
    }

    /** See {@link Builder#encrypt}. */
    public Optional<Boolean> encrypt() {
        return Optional.ofNullable(set.encrypt);
    }

    /** See {@link Builder#portable}. */
    public Optional<Boolean> portable() {
        return Optional.ofNullable(set.portable);
    }

    /** See {@link Builder#algorithm}. */
    public Set<Algorithm> algorithms() {
        return Set.copyOf(set.algorithms);
    }

    /** See {@link Builder#initTimeout}. */
    public Optional<Duration> initTimeout() {
        return Optional.ofNullable(set.initTimeout);
    }

    /** See {@link Builder#peerTimeout}. */
    public Optional<Duration> peerTimeout() {
        return Optional.ofNullable(set.peerTimeout);
    }

    /** See {@link Builder#operationTimeout}. */
    public Optional<Duration> operationTimeout() {
        return Optional.ofNullable(set.operationTimeout);
    }

    /** See {@link Builder#shutdownTimeout}. */
    public Optional<Duration> shutdownTimeout() {
        return Optional.ofNullable(set.shutdownTimeout);
    }

    /** See {@link Builder#warnAfter}. */
    public Optional<Duration> warnAfter() {
        return Optional.ofNullable(set.warnAfter);
    }

    /** See {@link Builder#trace}. */
    public Optional<Path> trace() {
        return Optional.ofNullable(set.trace);
    }

    /** See {@link Builder#secret}. */
    public Optional<String> secret() {
        return Optional.ofNullable(set.secret);
    }

    /** See {@link Builder#jobId}. */
    public Optional<String> jobId() {
        return Optional.ofNullable(set.jobId);
    }

    /** See {@link Builder#self}. */
    public Optional<String> self() {
        return Optional.ofNullable(set.self);
    }

    /** See {@link Builder#peers}. */
    public Optional<List<String>> peers() {
        return Optional.ofNullable(set.peers);
    }

    /** See {@link Builder#rendezvous}. */
    public Optional<String> rendezvous() {
        return Optional.ofNullable(set.rendezvous);
    }

    /** See {@link Builder#networkInterface}. */
    public Optional<String> networkInterface() {
        return Optional.ofNullable(set.networkInterface);
    }

    /** See {@link Builder#ports}; the form is {@code first-last}. */
    public Optional<String> ports() {
        return Optional.ofNullable(set.ports);
    }

    /** See {@link Builder#advertise}. */
    public Optional<String> advertise() {
        return Optional.ofNullable(set.advertise);
    }

    /** Makes {@link CommOptions}. Not thread-safe. */
    public static final class Builder {
        private static final int MOST_SOCKETS = 16;

        private final Set<Algorithm> algorithms = EnumSet.noneOf(Algorithm.class);
        private @Nullable Transport transport;
        private @Nullable Integer sockets;
        private @Nullable String fabric;
        private @Nullable Cuda cuda;
        private @Nullable Device device;
        private @Nullable Native nativeKernels;
        private @Nullable Boolean encrypt;
        private @Nullable Boolean portable;
        private @Nullable Duration initTimeout;
        private @Nullable Duration peerTimeout;
        private @Nullable Duration operationTimeout;
        private @Nullable Duration shutdownTimeout;
        private @Nullable Duration warnAfter;
        private @Nullable Path trace;
        private @Nullable String secret;
        private @Nullable String jobId;
        private @Nullable String self;
        private @Nullable List<String> peers;
        private @Nullable String rendezvous;
        private @Nullable String networkInterface;
        private @Nullable String ports;
        private @Nullable String advertise;

        private Builder() {}

        private Builder(Builder other) {
            algorithms.addAll(other.algorithms);
            transport = other.transport;
            sockets = other.sockets;
            fabric = other.fabric;
            cuda = other.cuda;
            device = other.device;
            nativeKernels = other.nativeKernels;
            encrypt = other.encrypt;
            portable = other.portable;
            initTimeout = other.initTimeout;
            peerTimeout = other.peerTimeout;
            operationTimeout = other.operationTimeout;
            shutdownTimeout = other.shutdownTimeout;
            warnAfter = other.warnAfter;
            trace = other.trace;
            secret = other.secret;
            jobId = other.jobId;
            self = other.self;
            peers = other.peers;
            rendezvous = other.rendezvous;
            networkInterface = other.networkInterface;
            ports = other.ports;
            advertise = other.advertise;
        }

        /** The link between ranks ({@code P2PCOMM_TRANSPORT}); {@code AUTO} by default. */
        public Builder transport(Transport transport) {
            this.transport = Objects.requireNonNull(transport);
            return this;
        }

        /**
         * The TCP connections to each peer on another host, from 1 to 16 ({@code P2PCOMM_SOCKETS}). By default there
         * are up to 8, and fewer in a large job. Two ranks that ask for different numbers use the smaller.
         * A number that both set also holds for two ranks of one host that use TCP.
         */
        public Builder sockets(int connections) {
            if (connections < 1 || connections > MOST_SOCKETS) {
                throw new IllegalArgumentException(
                        "sockets must be from 1 to " + MOST_SOCKETS + ", not " + connections);
            }
            this.sockets = connections;
            return this;
        }

        /**
         * Sends by libfabric what would go by TCP ({@code P2PCOMM_FABRIC}): {@code "off"}, which is the default;
         * {@code "auto"}, for its first RDMA provider if every rank has one; or a provider's name.
         */
        public Builder fabric(String provider) {
            if (!provider.matches("[A-Za-z0-9_]+(;[A-Za-z0-9_]+)*")) {
                throw new IllegalArgumentException(
                        "fabric must be off, auto, or a libfabric provider's name such as efa or verbs;ofi_rxm");
            }
            this.fabric = provider;
            return this;
        }

        /** The path between device buffers ({@code P2PCOMM_CUDA}); {@code AUTO} by default. */
        public Builder cuda(Cuda cuda) {
            this.cuda = Objects.requireNonNull(cuda);
            return this;
        }

        /** The GPU that {@link P2PComm#device} is ({@code P2PCOMM_DEVICE}); by default the one for the local rank. */
        public Builder device(Device gpu) {
            if (!gpu.isCuda()) {
                throw new IllegalArgumentException("device must be a GPU; to use none, set cuda(Cuda.OFF)");
            }
            this.device = gpu;
            return this;
        }

        /** Whether the C library is used ({@code P2PCOMM_NATIVE}); {@code AUTO} by default. Ranks may differ. */
        public Builder nativeKernels(Native use) {
            this.nativeKernels = Objects.requireNonNull(use);
            return this;
        }

        /** Uses TLS on every connection ({@code P2PCOMM_ENCRYPT}); off by default. All ranks have to agree. */
        public Builder encrypt(boolean encrypt) {
            this.encrypt = encrypt;
            return this;
        }

        /** Uses only Java's own sockets, as the library does off Linux ({@code P2PCOMM_PORTABLE}). */
        public Builder portable(boolean portable) {
            this.portable = portable;
            return this;
        }

        /** Forces an algorithm ({@code P2PCOMM_ALGORITHM}). Call it at most once for each operation. */
        public Builder algorithm(Algorithm algorithm) {
            algorithms.add(algorithm);
            return this;
        }

        /** How long joining may take ({@code P2PCOMM_INIT_TIMEOUT}); 5 minutes by default. */
        public Builder initTimeout(Duration timeout) {
            this.initTimeout = positive("initTimeout", timeout);
            return this;
        }

        /** How long a rank may be frozen or cut off ({@code P2PCOMM_PEER_TIMEOUT}); 60 seconds by default. */
        public Builder peerTimeout(Duration timeout) {
            this.peerTimeout = positive("peerTimeout", timeout);
            return this;
        }

        /**
         * How long one operation may take ({@code P2PCOMM_OPERATION_TIMEOUT}); 10 minutes by default. Zero means
         * no deadline and no warning of a long wait.
         */
        public Builder operationTimeout(Duration timeout) {
            this.operationTimeout = notNegative("operationTimeout", timeout);
            return this;
        }

        /** How long a shutdown may take ({@code P2PCOMM_SHUTDOWN_TIMEOUT}); 30 seconds by default. */
        public Builder shutdownTimeout(Duration timeout) {
            this.shutdownTimeout = positive("shutdownTimeout", timeout);
            return this;
        }

        /** When a waiting collective is logged ({@code P2PCOMM_WARN_AFTER}); 30 seconds by default, and zero for never. */
        public Builder warnAfter(Duration wait) {
            this.warnAfter = notNegative("warnAfter", wait);
            return this;
        }

        /** A folder in which each rank records every operation, for {@code p2pcomm trace} ({@code P2PCOMM_TRACE}). */
        public Builder trace(Path folder) {
            this.trace = Objects.requireNonNull(folder, "folder");
            return this;
        }

        /** The job's shared secret ({@code P2PCOMM_SECRET}); by default that in {@code ~/.p2pcomm/secret}. */
        public Builder secret(String secret) {
            this.secret = text("secret", secret);
            return this;
        }

        /** A name that keeps this job apart from others that meet at the same place ({@code P2PCOMM_JOB_ID}). */
        public Builder jobId(String jobId) {
            this.jobId = text("jobId", jobId);
            return this;
        }

        /** This rank's entry in the peer list, for {@code fromEnvironment} ({@code P2PCOMM_SELF}). */
        public Builder self(String self) {
            this.self = text("self", self);
            return this;
        }

        /** Every rank's {@code host:port} in rank order, for {@code fromEnvironment} ({@code P2PCOMM_PEERS}). */
        public Builder peers(List<String> peers) {
            this.peers = List.copyOf(peers);
            return this;
        }

        /** The {@code host:port} where a launcher's ranks meet in {@code fromEnvironment} ({@code P2PCOMM_RENDEZVOUS}). */
        public Builder rendezvous(String address) {
            this.rendezvous = text("rendezvous", address);
            return this;
        }

        /** The interface to listen on, by name or by one of its addresses ({@code P2PCOMM_INTERFACE}). */
        public Builder networkInterface(String nameOrAddress) {
            this.networkInterface = text("networkInterface", nameOrAddress);
            return this;
        }

        /** The range, inclusive, from which the library takes the ports that it picks ({@code P2PCOMM_PORTS}). */
        public Builder ports(int first, int last) {
            if (first < 1 || last < first || last > 65535) {
                throw new IllegalArgumentException("ports " + first + "-" + last + " is not a range within 1-65535");
            }
            this.ports = first + "-" + last;
            return this;
        }

        /** The {@code host} or {@code host:port} that peers dial, if not the bound one ({@code P2PCOMM_ADVERTISE}). */
        public Builder advertise(String address) {
            this.advertise = text("advertise", address);
            return this;
        }

        /** Returns the options. */
        public CommOptions build() {
            return new CommOptions(this);
        }

        private static Duration positive(String name, Duration timeout) {
            if (!timeout.isPositive()) {
                throw new IllegalArgumentException(name + " must be positive, not " + timeout);
            }
            return timeout;
        }

        private static Duration notNegative(String name, Duration time) {
            if (time.isNegative()) {
                throw new IllegalArgumentException(name + " must not be negative, but is " + time);
            }
            return time;
        }

        private static String text(String name, String value) {
            if (value.isBlank()) {
                throw new IllegalArgumentException(name + " is blank");
            }
            return value;
        }
    }
}
