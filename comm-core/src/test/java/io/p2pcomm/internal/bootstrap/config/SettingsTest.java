package io.p2pcomm.internal.bootstrap.config;

import static io.p2pcomm.internal.bootstrap.Joiner.assertMentions;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.Algorithm;
import io.p2pcomm.CommOptions;
import io.p2pcomm.CommOptions.Cuda;
import io.p2pcomm.CommOptions.Transport;
import io.p2pcomm.Device;
import java.nio.file.Path;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiFunction;
import java.util.function.Function;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SettingsTest {
    @Test
    void blankVariablesLeaveTheDefaults() {
        Settings settings = Settings.resolve(CommOptions.defaults(), Map.of("P2PCOMM_TRANSPORT", " "));
        assertEquals(Transport.AUTO, settings.transport());
        assertEquals(Cuda.AUTO, settings.cuda());
        assertEquals(CommOptions.Native.AUTO, settings.nativeKernels());
        assertFalse(settings.portable());
        assertEquals(
                List.of(Duration.ofMinutes(5), Duration.ofSeconds(60), Duration.ofMinutes(10), Duration.ofSeconds(30)),
                timeouts(settings));
    }

    @Test
    void variablesAreReadAndTheBuilderWins() {
        Map<String, String> environment = Map.of(
                "P2PCOMM_TRANSPORT", " TCP ",
                "P2PCOMM_CUDA", "off",
                "P2PCOMM_NATIVE", "off",
                "P2PCOMM_PORTABLE", "1",
                "P2PCOMM_INIT_TIMEOUT", "1.5",
                "P2PCOMM_PEER_TIMEOUT", "250ms",
                "P2PCOMM_OPERATION_TIMEOUT", "2h",
                "P2PCOMM_SHUTDOWN_TIMEOUT", "3 min",
                "P2PCOMM_SECRET", "hush",
                "P2PCOMM_ALGORITHM", "allgather_ring, reduce_binomial_tree,,reduce-scatter-direct");
        Settings read = Settings.resolve(CommOptions.defaults(), environment);
        assertEquals(List.of(Transport.TCP, Cuda.OFF, true), List.of(read.transport(), read.cuda(), read.portable()));
        assertEquals(
                List.of(Duration.ofMillis(1500), Duration.ofMillis(250), Duration.ofHours(2), Duration.ofMinutes(3)),
                timeouts(read));
        assertEquals(CommOptions.Native.OFF, read.nativeKernels());
        assertEquals("hush", read.join().secret());

        CommOptions options = CommOptions.builder()
                .transport(Transport.SHM)
                .nativeKernels(CommOptions.Native.ON)
                .portable(false)
                .secret("quiet")
                .algorithm(Algorithm.ALLGATHER_BRUCK)
                .initTimeout(ChronoUnit.FOREVER.getDuration())
                .build();
        Settings both = Settings.resolve(options.toBuilder().build(), environment);
        assertEquals(List.of(Transport.SHM, Cuda.OFF, false), List.of(both.transport(), both.cuda(), both.portable()));
        assertEquals(
                Set.of(Algorithm.ALLGATHER_BRUCK, Algorithm.REDUCE_BINOMIAL_TREE, Algorithm.REDUCE_SCATTER_DIRECT),
                both.algorithms());
        assertTrue(both.initTimeout().toNanos() > Duration.ofDays(10_000).toNanos());
        assertEquals(CommOptions.Native.ON, both.nativeKernels());
        assertEquals("quiet", both.join().secret());
        assertFalse(both.toString().matches(".*(hush|quiet).*"));
    }

    @ParameterizedTest
    @CsvSource({"1, 0", "true, false", "ON, Off"})
    void allSwitchesTakeTheSameWords(String on, String off) {
        Function<String, List<Object>> read = word -> {
            Settings settings = Settings.resolve(
                    CommOptions.defaults(),
                    Map.of(
                            "P2PCOMM_PORTABLE",
                            word,
                            "P2PCOMM_ENCRYPT",
                            word,
                            "P2PCOMM_NATIVE",
                            word,
                            "P2PCOMM_TRACE",
                            word));
            return List.of(settings.portable(), settings.join().encrypts(), settings.nativeKernels(), settings.trace());
        };
        assertEquals(List.of(true, true, CommOptions.Native.ON, Optional.of(Path.of("p2pcomm-trace"))), read.apply(on));
        assertEquals(List.of(false, false, CommOptions.Native.OFF, Optional.empty()), read.apply(off));
        Settings settings =
                Settings.resolve(CommOptions.defaults(), Map.of("P2PCOMM_CUDA", off, "P2PCOMM_WARN_AFTER", off));
        assertEquals(List.of(Cuda.OFF, Duration.ZERO), List.of(settings.cuda(), settings.warnAfter()));
    }

    @Test
    void onlyTheOperationTimeoutMayBeZero() {
        Settings settings = Settings.resolve(CommOptions.defaults(), Map.of("P2PCOMM_OPERATION_TIMEOUT", "0s"));
        assertEquals(Duration.ZERO, settings.operationTimeout());
        assertThrows(
                IllegalArgumentException.class,
                () -> Settings.resolve(CommOptions.defaults(), Map.of("P2PCOMM_PEER_TIMEOUT", "0s")));
    }

    @Test
    void aBadValueStaysText() {
        assertMentions(
                assertThrows(
                        IllegalArgumentException.class,
                        () -> Settings.resolve(CommOptions.defaults(), Map.of("P2PCOMM_TRANSPORT", "a\nb\u001b[2J"))),
                "P2PCOMM_TRANSPORT=a?b?[2J: 'a?b?[2J'");
    }

    @Test
    void theGpuIsChosenByVariableOrByOption() {
        Map<String, String> environment = Map.of("P2PCOMM_DEVICE", "3");
        CommOptions options = CommOptions.builder().device(Device.cuda(1)).build();
        assertEquals(
                Optional.empty(),
                Settings.resolve(CommOptions.defaults(), Map.of()).device());
        assertEquals(
                Optional.of(Device.cuda(3)),
                Settings.resolve(CommOptions.defaults(), environment).device());
        assertEquals(
                Optional.of(Device.cuda(1)),
                Settings.resolve(options, environment).device());
        assertThrows(IllegalArgumentException.class, () -> CommOptions.builder().device(Device.CPU));
    }

    @Test
    void theNetworkIsChosenByVariableOrByOption() {
        BiFunction<CommOptions.Builder, Map<String, String>, List<Object>> read = (options, environment) -> {
            Settings settings = Settings.resolve(options.build().toBuilder().build(), environment)
                    .withInitTimeout(Duration.ofSeconds(1));
            return List.of(settings.sockets(), settings.fabric());
        };
        Map<String, String> named = Map.of("P2PCOMM_SOCKETS", "3", "P2PCOMM_FABRIC", "Verbs;ofi_rxm");
        assertEquals(List.of(Optional.empty(), "off"), read.apply(CommOptions.builder(), Map.of()));
        assertEquals(
                List.of(Optional.empty(), "auto"),
                read.apply(CommOptions.builder(), Map.of("P2PCOMM_SOCKETS", "Auto", "P2PCOMM_FABRIC", "on")));
        assertEquals(List.of(Optional.of(3), "verbs;ofi_rxm"), read.apply(CommOptions.builder(), named));
        assertEquals(
                List.of(Optional.of(16), "off"),
                read.apply(CommOptions.builder().sockets(16).fabric("OFF"), named));
    }

    private static List<Duration> timeouts(Settings settings) {
        return List.of(
                settings.initTimeout(),
                settings.peerTimeout(),
                settings.operationTimeout(),
                settings.shutdownTimeout());
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            P2PCOMM_TRANSPORT    | udp                            | auto, shm, tcp
            P2PCOMM_SOCKETS      | many                           | auto or a number
            P2PCOMM_SOCKETS      | 0                              | from 1 to 16
            P2PCOMM_SOCKETS      | 17                             | from 1 to 16
            P2PCOMM_FABRIC       | ^shm                           | provider's name
            P2PCOMM_CUDA         | on                             | auto, ipc, staged, off
            P2PCOMM_NATIVE       | maybe                          | auto, on, off
            P2PCOMM_DEVICE       | -1                             | whole number
            P2PCOMM_PORTABLE     | maybe                          | 0, false or off
            P2PCOMM_INIT_TIMEOUT | soon                           | 30s
            P2PCOMM_PEER_TIMEOUT | -1s                            | 30s
            P2PCOMM_PEER_TIMEOUT | 0                              | positive
            P2PCOMM_ALGORITHM    | ring                           | allgather_ring
            P2PCOMM_ALGORITHM    | allgather_ring,allgather_bruck | same operation
            P2PCOMM_PORTS        | 5000-4000                      | lowest port first
            P2PCOMM_PORTS        | 5000-70000                     | 65535
            P2PCOMM_ADVERTISE    | host:port                      | the port 'port'
            """)
    void aBadValueNamesItsVariable(String name, String value, String hint) {
        assertMentions(
                assertThrows(
                        IllegalArgumentException.class,
                        () -> Settings.resolve(CommOptions.defaults(), Map.of(name, value))),
                name + "=" + value,
                hint);
    }

    @Test
    void optionsAreCheckedAndDoNotFollowTheirBuilder() {
        CommOptions.Builder builder = CommOptions.builder();
        CommOptions before = builder.build();
        builder.algorithm(Algorithm.ALLGATHER_RING);
        assertEquals(Set.of(), before.algorithms());
        assertThrows(IllegalArgumentException.class, () -> builder.peerTimeout(Duration.ZERO));
        assertThrows(IllegalArgumentException.class, () -> builder.secret(" "));
        assertThrows(IllegalArgumentException.class, () -> builder.ports(0, 10));
    }
}
