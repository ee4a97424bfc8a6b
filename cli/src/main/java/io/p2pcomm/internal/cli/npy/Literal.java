package io.p2pcomm.internal.cli.npy;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** The Python literals that occur in a header. {@code toString} writes one as Python's {@code repr} does. */
sealed interface Literal {
    /** A string with its escapes left as they are: names are only compared and written again. */
    record Text(char quote, String content) implements Literal {
        @Override
        public String toString() {
            return quote + content + quote;
        }
    }

    record IntegerLiteral(long value) implements Literal {
        @Override
        public String toString() {
            return Long.toString(value);
        }
    }

    record Truth(boolean value) implements Literal {}

    record Tuple(List<Literal> items) implements Literal {
        @Override
        public String toString() {
            return tuple(items);
        }
    }

    record Sequence(List<Literal> items) implements Literal {}

    record Dictionary(Map<String, Literal> entries) implements Literal {}

    static Literal parse(String text) {
        return new Parser(text).whole();
    }

    static String tuple(List<?> items) {
        return items.stream()
                .map(Object::toString)
                .collect(Collectors.joining(", ", "(", items.size() == 1 ? ",)" : ")"));
    }

    /** Recursive descent, to a bounded depth. */
    final class Parser {
        private static final int MAX_DEPTH = 64;

        private final String text;
        private int at;

        private Parser(String text) {
            this.text = text;
        }

        private Literal whole() {
            Literal value = value(0);
            skipBlanks();
            if (at < text.length()) {
                throw damaged();
            }
            return value;
        }

        private Literal value(int depth) {
            if (depth > MAX_DEPTH) {
                throw damaged();
            } else if (take("{")) {
                return dictionary(depth);
            } else if (take("(")) {
                return new Tuple(items(")", depth));
            } else if (take("[")) {
                return new Sequence(items("]", depth));
            } else if (take("True")) {
                return new Truth(true);
            } else if (take("False")) {
                return new Truth(false);
            } else if (take("'") || take("u'")) {
                return string('\'');
            } else if (take("\"") || take("u\"")) {
                return string('"');
            }
            return number();
        }

        private Dictionary dictionary(int depth) {
            Map<String, Literal> entries = new HashMap<>();
            while (!take("}")) {
                if (!(value(depth + 1) instanceof Text key) || !take(":")) {
                    throw damaged();
                }
                entries.put(key.content(), value(depth + 1));
                separator("}");
            }
            return new Dictionary(entries);
        }

        private List<Literal> items(String end, int depth) {
            List<Literal> items = new ArrayList<>();
            while (!take(end)) {
                items.add(value(depth + 1));
                separator(end);
            }
            return items;
        }

        private void separator(String end) {
            if (!take(",") && !text.startsWith(end, at)) {
                throw damaged();
            }
        }

        private Text string(char quote) {
            int start = at;
            while (at < text.length() && text.charAt(at) != quote) {
                at += text.charAt(at) == '\\' ? 2 : 1;
            }
            if (at >= text.length()) {
                throw damaged();
            }
            return new Text(quote, text.substring(start, at++));
        }

        private IntegerLiteral number() {
            int start = at;
            while (at < text.length() && text.charAt(at) >= '0' && text.charAt(at) <= '9') {
                at++;
            }
            if (at == start || at - start > 18) {
                throw damaged();
            }
            long value = Long.parseLong(text, start, at, 10);
            take("L"); // Python 2 wrote one.
            return new IntegerLiteral(value);
        }

        private boolean take(String token) {
            skipBlanks();
            boolean found = text.startsWith(token, at);
            at += found ? token.length() : 0;
            return found;
        }

        private void skipBlanks() {
            while (at < text.length() && Character.isWhitespace(text.charAt(at))) {
                at++;
            }
        }

        private IllegalArgumentException damaged() {
            return new IllegalArgumentException("its header is damaged at character " + at);
        }
    }
}
