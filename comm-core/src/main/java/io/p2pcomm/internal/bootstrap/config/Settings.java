package io.p2pcomm.internal.bootstrap.config;

import io.p2pcomm.Algorithm;
import io.p2pcomm.CommOptions;
import io.p2pcomm.CommOptions.Cuda;
import io.p2pcomm.CommOptions.Native;
import io.p2pcomm.CommOptions.Transport;
import io.p2pcomm.Device;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.TimeUnit;

/** What a communicator runs with: each option, or else its variable, or else its default. */
public record Settings(
        Transport transport,
        Cuda cuda,
        Optional<Device> device,
        Native nativeKernels,
        boolean portable,
        Set<Algorithm> algorithms,
        Duration initTimeout,
        Duration peerTimeout,
        Duration operationTimeout,
        Duration shutdownTimeout,
        Duration warnAfter,
        Optional<Path> trace,
        JoinSettings join) {

    /** Throws {@link IllegalArgumentException}, naming the variable, for a bad value. */
    public static Settings resolve(CommOptions options, Map<String, String> environment) {
        Variables variables = new Variables(environment);
        return new Settings(
                options.transport()
                        .or(() -> variables.parsed("P2PCOMM_TRANSPORT", text -> oneOf(Transport.values(), text)))
                        .orElse(Transport.AUTO),
                options.cuda()
                        .or(() -> variables.parsed("P2PCOMM_CUDA", text -> oneOf(Cuda.values(), text)))
                        .orElse(Cuda.AUTO),
                options.device().or(() -> variables.number("P2PCOMM_DEVICE").map(Device::cuda)),
                options.nativeKernels()
                        .or(() -> variables.parsed("P2PCOMM_NATIVE", text -> oneOf(Native.values(), text)))
                        .orElse(Native.AUTO),
                options.portable()
                        .or(() -> variables.parsed("P2PCOMM_PORTABLE", Settings::flag))
                        .orElse(false),
                algorithms(options, variables),
                timeout(options.initTimeout(), variables, "P2PCOMM_INIT_TIMEOUT", Duration.ofMinutes(5)),
                timeout(options.peerTimeout(), variables, "P2PCOMM_PEER_TIMEOUT", Duration.ofSeconds(60)),
                timeout(options.operationTimeout(), variables, "P2PCOMM_OPERATION_TIMEOUT", Duration.ofMinutes(10)),
                timeout(options.shutdownTimeout(), variables, "P2PCOMM_SHUTDOWN_TIMEOUT", Duration.ofSeconds(30)),
                Durations.capped(options.warnAfter()
                        .or(() -> variables.parsed("P2PCOMM_WARN_AFTER", Durations::parseOrZero))
                        .orElse(Duration.ofSeconds(30))),
                options.trace().or(() -> variables.parsed("P2PCOMM_TRACE", Path::of)),
                new JoinSettings(options, variables));
    }

    public Settings withInitTimeout(Duration timeout) {
        return new Settings(
                transport,
                cuda,
                device,
                nativeKernels,
                portable,
                algorithms,
                timeout,
                peerTimeout,
                operationTimeout,
                shutdownTimeout,
                warnAfter,
                trace,
                join);
    }

    /** How long a running job waits for newcomers that it has called in. Their JVMs are up, but may have a GPU to start. */
    public Duration admissionTimeout() {
        long nanos = Math.clamp(peerTimeout.toNanos(), TimeUnit.SECONDS.toNanos(10), TimeUnit.SECONDS.toNanos(30));
        return Duration.ofNanos(Math.min(nanos, initTimeout.toNanos()));
    }

    private static Duration timeout(Optional<Duration> option, Variables variables, String name, Duration otherwise) {
        return Durations.capped(
                option.or(() -> variables.parsed(name, Durations::parse)).orElse(otherwise));
    }

    private static Set<Algorithm> algorithms(CommOptions options, Variables variables) {
        Map<String, Algorithm> forced = new HashMap<>();
        variables
                .parsed("P2PCOMM_ALGORITHM", text -> byOperation(algorithmsIn(text)))
                .ifPresent(forced::putAll);
        forced.putAll(byOperation(options.algorithms()));
        return Set.copyOf(forced.values());
    }

    private static List<Algorithm> algorithmsIn(String text) {
        return Arrays.stream(text.split("[,\\s]+", -1))
                .filter(name -> !name.isEmpty())
                .map(name -> oneOf(Algorithm.values(), name))
                .toList();
    }

    private static Map<String, Algorithm> byOperation(Collection<Algorithm> algorithms) {
        Map<String, Algorithm> result = new HashMap<>();
        for (Algorithm algorithm : algorithms) {
            Algorithm other = result.put(algorithm.name().replaceFirst("^(REDUCE_SCATTER|[A-Z]+)_.*", "$1"), algorithm);
            if (other != null && other != algorithm) {
                throw new IllegalArgumentException(
                        lowerCase(other) + " and " + lowerCase(algorithm) + " are for the same operation; force one");
            }
        }
        return result;
    }

    private static <E extends Enum<E>> E oneOf(E[] values, String text) {
        for (E value : values) {
            if (value.name().equalsIgnoreCase(text.replace('-', '_'))) {
                return value;
            }
        }
        List<String> names = Arrays.stream(values).map(Settings::lowerCase).toList();
        throw new IllegalArgumentException("'" + text + "' is not one of " + String.join(", ", names));
    }

    private static String lowerCase(Enum<?> value) {
        return value.name().toLowerCase(Locale.ROOT);
    }

    static boolean flag(String text) {
        return switch (text.toLowerCase(Locale.ROOT)) {
            case "1", "true" -> true;
            case "0", "false" -> false;
            default -> throw new IllegalArgumentException("expected 1 or 0");
        };
    }
}
