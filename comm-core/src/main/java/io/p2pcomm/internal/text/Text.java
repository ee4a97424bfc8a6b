package io.p2pcomm.internal.text;

/** Keeps a name or a path from beginning a line of its own, or from driving the terminal that shows it. */
public final class Text {
    private Text() {}

    /** Returns the text with {@code ?} for each control character. It allocates nothing if there is none. */
    public static String printable(String text) {
        StringBuilder shown = null;
        for (int at = 0, next; at < text.length(); at = next) {
            int character = text.codePointAt(at);
            next = at + Character.charCount(character);
            boolean control = isControl(character);
            if (control && shown == null) {
                shown = new StringBuilder().append(text, 0, at);
            }
            if (shown != null) {
                shown.appendCodePoint(control ? '?' : character);
            }
        }
        return shown == null ? text : shown.toString();
    }

    private static boolean isControl(int character) {
        return switch (Character.getType(character)) {
            case Character.CONTROL, Character.FORMAT, Character.LINE_SEPARATOR, Character.PARAGRAPH_SEPARATOR -> true;
            default -> false;
        };
    }
}
