package io.p2pcomm.internal.bootstrap.config;

import java.util.Locale;
import java.util.Set;

/** The words with which any variable turns something on or off. */
final class Switches {
    private static final Set<String> ON = Set.of("1", "true", "on");
    private static final Set<String> OFF = Set.of("0", "false", "off");

    private Switches() {}

    static boolean isOn(String text) {
        return ON.contains(text.toLowerCase(Locale.ROOT));
    }

    static boolean isOff(String text) {
        return OFF.contains(text.toLowerCase(Locale.ROOT));
    }

    static boolean parse(String text) {
        if (!isOn(text) && !isOff(text)) {
            throw new IllegalArgumentException("expected 1, true or on; or 0, false or off");
        }
        return isOn(text);
    }
}
