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
import java.util.function.Function;

/**
 * What a communicator runs with: each option, or else its variable, or else its default.
 *
 * @param sockets the connections to each peer on another host; empty if the library chooses
 * @param fabric {@code off}, {@code auto}, or the name of a libfabric provider, in lower case
 */
public record Settings(
        Transport transport,
        Optional<Integer> sockets,
        String fabric,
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
                options.sockets()
                        .or(() -> variables
                                .parsed("P2PCOMM_SOCKETS", Settings::sockets)
                                .flatMap(Function.identity())),
                options.fabric()
                        .map(Settings::fabric)
                        .or(() -> variables.parsed("P2PCOMM_FABRIC", Settings::fabric))
                        .orElse("off"),
                options.cuda()
                        .or(() -> variables.parsed("P2PCOMM_CUDA", text -> oneOf(Cuda.values(), text)))
                        .orElse(Cuda.AUTO),
                options.device().or(() -> variables.number("P2PCOMM_DEVICE").map(Device::cuda)),
                options.nativeKernels()
                        .or(() -> variables.parsed("P2PCOMM_NATIVE", text -> oneOf(Native.values(), text)))
                        .orElse(Native.AUTO),
                options.portable()
                        .or(() -> variables.parsed("P2PCOMM_PORTABLE", Switches::parse))
                        .orElse(false),
                algorithms(options, variables),
                timeout(options.initTimeout(), variables, "P2PCOMM_INIT_TIMEOUT", Duration.ofMinutes(5)),
                timeout(options.peerTimeout(), variables, "P2PCOMM_PEER_TIMEOUT", Duration.ofSeconds(60)),
                timeOrNever(options.operationTimeout(), variables, "P2PCOMM_OPERATION_TIMEOUT", Duration.ofMinutes(10)),
                timeout(options.shutdownTimeout(), variables, "P2PCOMM_SHUTDOWN_TIMEOUT", Duration.ofSeconds(30)),
                timeOrNever(options.warnAfter(), variables, "P2PCOMM_WARN_AFTER", Duration.ofSeconds(30)),
                options.trace()
                        .or(() -> variables
                                .parsed("P2PCOMM_TRACE", Settings::traceFolder)
                                .flatMap(Function.identity())),
                new JoinSettings(options, variables));
    }

    public Settings withInitTimeout(Duration timeout) {
        return new Settings(
                transport,
                sockets,
                fabric,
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

    /** Zero stands for never. */
    private static Duration timeOrNever(
            Optional<Duration> option, Variables variables, String name, Duration otherwise) {
        return Durations.capped(
                option.or(() -> variables.parsed(name, Settings::timeOrOff)).orElse(otherwise));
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

    private static Optional<Integer> sockets(String text) {
        if (text.equalsIgnoreCase("auto")) {
            return Optional.empty();
        }
        if (!text.matches("[0-9]{1,9}")) {
            throw new IllegalArgumentException("expected auto or a number of connections");
        }
        return CommOptions.builder().sockets(Integer.parseInt(text)).build().sockets();
    }

    private static String fabric(String text) {
        String name = CommOptions.builder().fabric(text).build().fabric().orElseThrow();
        return Switches.isOff(name) ? "off" : Switches.isOn(name) ? "auto" : name.toLowerCase(Locale.ROOT);
    }

    private static Duration timeOrOff(String text) {
        return Switches.isOff(text) ? Duration.ZERO : Durations.parseOrZero(text);
    }

    private static Optional<Path> traceFolder(String text) {
        return Switches.isOff(text)
                ? Optional.empty()
                : Optional.of(Path.of(Switches.isOn(text) ? "p2pcomm-trace" : text));
    }

    private static <E extends Enum<E>> E oneOf(E[] values, String text) {
        String name = Switches.isOn(text) ? "on" : Switches.isOff(text) ? "off" : text.replace('-', '_');
        for (E value : values) {
            if (value.name().equalsIgnoreCase(name)) {
                return value;
            }
        }
        List<String> names = Arrays.stream(values).map(Settings::lowerCase).toList();
        throw new IllegalArgumentException("'" + text + "' is not one of " + String.join(", ", names));
    }

    private static String lowerCase(Enum<?> value) {
        return value.name().toLowerCase(Locale.ROOT);
    }
}
