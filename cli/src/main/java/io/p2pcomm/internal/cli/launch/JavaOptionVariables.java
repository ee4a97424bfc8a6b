package io.p2pcomm.internal.cli.launch;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;

/**
 * The variables from which every JVM takes options. They are meant for the ranks: a collector, a debugger's port or a
 * large initial heap would stop or burden the launcher's own JVM. So the start script puts them aside, under a prefix.
 */
final class JavaOptionVariables {
    private static final String PUT_ASIDE = "P2PCOMM_RANK_";
    private static final List<String> BEFORE_COMMAND_LINE = List.of("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS");
    private static final List<String> AFTER_COMMAND_LINE = List.of("_JAVA_OPTIONS");

    private JavaOptionVariables() {}

    /** Returns the variables that a rank has to be given back. */
    static Map<String, String> forRanks() {
        Map<String, String> variables = new HashMap<>();
        for (List<String> names : List.of(BEFORE_COMMAND_LINE, AFTER_COMMAND_LINE)) {
            for (String name : names) {
                String value = value(name);
                if (!value.isEmpty()) {
                    variables.put(name, value);
                }
            }
        }
        return variables;
    }

    /** Returns the variables' words and the command line's, in the order in which a JVM reads them; the last wins. */
    static List<String> around(List<String> commandLine) {
        return List.of(words(BEFORE_COMMAND_LINE), commandLine, words(AFTER_COMMAND_LINE)).stream()
                .flatMap(List::stream)
                .toList();
    }

    private static List<String> words(List<String> names) {
        return names.stream()
                .flatMap(name -> Pattern.compile("[\\s\"']+").splitAsStream(value(name)))
                .toList();
    }

    private static String value(String name) {
        return System.getenv().getOrDefault(PUT_ASIDE + name, System.getenv().getOrDefault(name, ""));
    }
}
