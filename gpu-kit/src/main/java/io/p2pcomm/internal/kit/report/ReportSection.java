package io.p2pcomm.internal.kit.report;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.OptionalDouble;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** One step's share of the report: its tables, then its remarks, then the output that it quotes. For one thread. */
public final class ReportSection {
    private final String title;

    /** Cells by table, row and column. */
    private final Map<String, Map<String, Map<String, String>>> tables = new LinkedHashMap<>();

    private final List<String> remarks = new ArrayList<>();
    private final List<String> quotations = new ArrayList<>();

    ReportSection(String title) {
        this.title = title;
    }

    public void put(String table, String row, String column, String cell) {
        tables.computeIfAbsent(table, _ -> new LinkedHashMap<>())
                .computeIfAbsent(row, _ -> new LinkedHashMap<>())
                .put(column, cell);
    }

    /** Returns a figure that was put in earlier, or nothing if the part that measures it did not get so far. */
    public OptionalDouble number(String table, String row, String column) {
        String cell =
                tables.getOrDefault(table, Map.of()).getOrDefault(row, Map.of()).get(column);
        return cell == null ? OptionalDouble.empty() : OptionalDouble.of(Double.parseDouble(cell));
    }

    /** A remark that several parts make is shown once. */
    public void remark(String text) {
        if (!remarks.contains(text)) {
            remarks.add(text);
        }
    }

    /** Shows a program's output as it is. Unlike a fenced block, an indented one cannot be ended by what it holds. */
    public void quote(String heading, List<String> lines) {
        quotations.add(plain(heading) + "\n\n"
                + lines.stream().map(line -> "    " + line + "\n").collect(Collectors.joining()));
    }

    String markdown() {
        StringBuilder text = new StringBuilder("\n## " + title + "\n");
        tables.forEach((name, rows) -> text.append('\n').append(table(name, rows)));
        if (!remarks.isEmpty()) {
            text.append('\n');
            remarks.forEach(remark -> text.append("- ").append(plain(remark)).append('\n'));
        }
        quotations.forEach(quotation -> text.append('\n').append(quotation));
        return text.toString();
    }

    private static String table(String name, Map<String, Map<String, String>> rows) {
        LinkedHashSet<String> columns = new LinkedHashSet<>();
        rows.values().forEach(row -> columns.addAll(row.keySet()));
        StringBuilder text = new StringBuilder(line(name, columns.stream()));
        text.append("|---".repeat(columns.size() + 1)).append("|\n");
        rows.forEach((row, cells) ->
                text.append(line(row, columns.stream().map(column -> cells.getOrDefault(column, "")))));
        return text.toString();
    }

    private static String line(String first, Stream<String> others) {
        return Stream.concat(Stream.of(first), others)
                .map(ReportSection::plain)
                .collect(Collectors.joining(" | ", "| ", " |\n"));
    }

    /** Keeps a device's name or an error message from being read as Markdown. */
    static String plain(String text) {
        return text.replaceAll("\\s+", " ").replaceAll("[\\\\|<`*\\[]", "\\\\$0");
    }
}
