package io.p2pcomm.internal.kit.report;

import java.math.BigDecimal;
import java.math.MathContext;
import java.util.Optional;

/** What a program has to say to the report. It travels as one line of the program's output, with tabs between fields. */
public sealed interface Finding {
    /** One cell of a table. Tables, rows and columns come into being in the order in which they are first named. */
    record Figure(String table, String row, String column, String cell) implements Finding {}

    /** A sentence below the step's tables. */
    record Remark(String text) implements Finding {}

    /** Says that the machine cannot do what the program is for. */
    record Unable(String reason) implements Finding {}

    static void figure(String table, String row, String column, double value) {
        figure(table, row, column, rounded(value));
    }

    static void figure(String table, String row, String column, String cell) {
        print("figure", table, row, column, cell);
    }

    static void remark(String text) {
        print("remark", text);
    }

    static void unable(String reason) {
        print("unable", reason);
    }

    private static void print(String... fields) {
        StringBuilder line = new StringBuilder("kit");
        for (String field : fields) {
            line.append('\t').append(field.replaceAll("\\s+", " "));
        }
        System.out.println(line);
    }

    /** Returns nothing for a line of ordinary output. */
    static Optional<Finding> parse(String line) {
        String[] fields = line.split("\t", -1);
        if (fields.length < 3 || !fields[0].equals("kit")) {
            return Optional.empty();
        }
        return switch (fields[1]) {
            case "figure" ->
                fields.length == 6
                        ? Optional.of(new Figure(fields[2], fields[3], fields[4], fields[5]))
                        : Optional.empty();
            case "remark" -> Optional.of(new Remark(fields[2]));
            case "unable" -> Optional.of(new Unable(fields[2]));
            default -> Optional.empty();
        };
    }

    /** Three significant digits, which is more than a timing can be trusted for. */
    static String rounded(double value) {
        return Double.isFinite(value)
                ? BigDecimal.valueOf(value).round(new MathContext(3)).toPlainString()
                : Double.toString(value);
    }

    /** Names a size for a row or a column, as in "64 KiB". */
    static String size(long bytes) {
        if (bytes % (1 << 20) == 0) {
            return (bytes >> 20) + " MiB";
        }
        return bytes % (1 << 10) == 0 ? (bytes >> 10) + " KiB" : bytes + " B";
    }
}
