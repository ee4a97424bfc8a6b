package io.p2pcomm.internal.cli;

import io.p2pcomm.Algorithm;
import io.p2pcomm.DataType;
import io.p2pcomm.internal.cli.bench.Workload;
import java.math.BigDecimal;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.TypeConversionException;

/** Reads the values of bench's options. Names match whatever their case, underscores and dashes. */
final class BenchValues {
    private static final Pattern SIZE = Pattern.compile("(\\d+(?:\\.\\d+)?)(?:([KMG])I?)?B?");
    private static final long MAX_BYTES = 1L << 40;

    private BenchValues() {}

    static final class Size implements ITypeConverter<Long> {
        @Override
        public Long convert(String text) {
            Matcher parts = SIZE.matcher(text.strip().toUpperCase(Locale.ROOT));
            if (parts.matches()) {
                int shift = parts.group(2) == null ? 0 : 10 * (1 + "KMG".indexOf(parts.group(2)));
                BigDecimal bytes = new BigDecimal(parts.group(1)).multiply(BigDecimal.valueOf(1L << shift));
                if (bytes.compareTo(BigDecimal.valueOf(MAX_BYTES)) <= 0) {
                    return bytes.longValue();
                }
            }
            throw new TypeConversionException("'" + text + "' is not a size such as 8, 4K or 64M, up to 1024G");
        }
    }

    static final class OperationNames implements ITypeConverter<Workload>, Iterable<String> {
        @Override
        public Workload convert(String text) {
            return choose(List.of(Workload.values()), "", text);
        }

        @Override
        public Iterator<String> iterator() {
            return Arrays.stream(Workload.values()).map(Workload::toString).iterator();
        }
    }

    /** Takes nccl-tests' names as well as ours. */
    static List<DataType> types(String text) {
        return switch (plain(text)) {
            case "all" -> List.of(DataType.values());
            case "half" -> List.of(DataType.FLOAT16);
            case "float" -> List.of(DataType.FLOAT32);
            case "double" -> List.of(DataType.FLOAT64);
            default -> List.of(choose(List.of(DataType.values()), "", text));
        };
    }

    /** Takes the name with or without the operation in front. */
    static Algorithm algorithm(Workload workload, String text) {
        Workload owner = switch (workload) {
            case ALLGATHERV -> Workload.ALLGATHER;
            case ALLTOALLV -> Workload.ALLTOALL;
            case EXCLUSIVE_PREFIX_SUM -> Workload.PREFIX_SUM;
            case GATHERV -> Workload.GATHER;
            case REDUCE_SCATTERV -> Workload.REDUCE_SCATTER;
            case SCATTERV -> Workload.SCATTER;
            case SENDRECV -> throw new TypeConversionException("sendrecv has no algorithms");
            default -> workload;
        };
        String prefix = owner.name() + "_";
        List<Algorithm> own = Arrays.stream(Algorithm.values())
                .filter(algorithm -> algorithm.name().startsWith(prefix))
                .filter(algorithm ->
                        owner != Workload.REDUCE || !algorithm.name().startsWith("REDUCE_SCATTER_"))
                .toList();
        return choose(own, prefix, text);
    }

    private static <E extends Enum<E>> E choose(List<E> choices, String optionalPrefix, String text) {
        for (E choice : choices) {
            if (List.of(plain(text), plain(optionalPrefix + text)).contains(plain(choice.name()))) {
                return choice;
            }
        }
        String names = choices.stream()
                .map(choice -> choice.name().substring(optionalPrefix.length()).toLowerCase(Locale.ROOT))
                .collect(Collectors.joining(", "));
        throw new TypeConversionException("'" + text + "' is not one of " + names);
    }

    private static String plain(String name) {
        return name.toLowerCase(Locale.ROOT).replaceAll("[-_]", "");
    }
}
