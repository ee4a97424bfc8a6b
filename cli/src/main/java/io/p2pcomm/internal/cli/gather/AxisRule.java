package io.p2pcomm.internal.cli.gather;

import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.regex.Pattern;
import java.util.regex.PatternSyntaxException;

/** One {@code --axis} option: which arrays it is for, and whether they were split along an axis or are replicas. */
public final class AxisRule {
    private final String text;
    private final String glob;
    private final Pattern names;
    private final OptionalInt axis;

    /** Reads {@code N}, {@code GLOB=N} or {@code GLOB=same}. */
    public AxisRule(String text) {
        int equals = text.lastIndexOf('=');
        String how = text.substring(equals + 1).strip();
        if (equals == 0 || !how.matches("(?i)same|-?[0-9]{1,9}")) {
            throw new IllegalArgumentException("'" + text + "' is not N, GLOB=N or GLOB=same");
        }
        this.text = text;
        this.glob = equals < 0 ? "*" : text.substring(0, equals).strip();
        this.axis = how.equalsIgnoreCase("same") ? OptionalInt.empty() : OptionalInt.of(Integer.parseInt(how));
        try {
            this.names = Pattern.compile(regex(glob), Pattern.DOTALL);
        } catch (PatternSyntaxException e) {
            throw new IllegalArgumentException("'" + glob + "' is not a glob: " + e.getDescription(), e);
        }
    }

    /** Returns the first rule that matches an array's name. A name that has brackets also matches as it is written. */
    static Optional<AxisRule> find(List<AxisRule> rules, StoredArray array) {
        String name = array.key();
        return rules.stream()
                .filter(rule ->
                        rule.glob.equals(name) || rule.names.matcher(name).matches())
                .findFirst();
    }

    boolean saysSame() {
        return axis.isEmpty();
    }

    /** Returns the axis of a share that the rule names. As in NumPy, a negative number counts from the last. */
    int axisOf(ArrayShare share) {
        int axes = share.array().shape().size();
        int named = axis.orElseThrow();
        if (named < -axes || named >= axes) {
            throw new IllegalArgumentException(this + " does not fit " + share + ", whose shape "
                    + share.array().shapeText() + " has no axis " + named);
        }
        return Math.floorMod(named, axes);
    }

    @Override
    public String toString() {
        return "--axis '" + text + "'";
    }

    /** The file system's globs would not do, since their wildcards stop at a slash and an array's name is no path. */
    private static String regex(String glob) {
        StringBuilder regex = new StringBuilder();
        boolean inSet = false;
        int openBraces = 0;
        for (int at = 0; at < glob.length(); at = glob.offsetByCodePoints(at, 1)) {
            int next = glob.codePointAt(at);
            String literal = "\\x{" + Integer.toHexString(next) + "}";
            if (inSet) {
                inSet = next != ']';
                boolean negates = (next == '!' || next == '^') && glob.charAt(at - 1) == '[';
                regex.append(negates ? "^" : next == '-' || next == ']' ? Character.toString(next) : literal);
                continue;
            }
            inSet = next == '[';
            openBraces += next == '{' ? 1 : next == '}' ? -1 : 0;
            regex.append(
                    switch (next) {
                        case '*' -> ".*";
                        case '?' -> ".";
                        case '[' -> "[";
                        case '{' -> "(?:";
                        case '}' -> ")";
                        case ',' -> openBraces > 0 ? "|" : literal;
                        default -> literal;
                    });
        }
        return regex.toString();
    }
}
