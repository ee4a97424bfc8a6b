package io.p2pcomm.internal.bootstrap.config;

import io.p2pcomm.internal.text.Text;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;

/** An environment. A blank variable counts as unset, and a bad value is an error that names the variable. */
final class Variables {
    private final Map<String, String> values;

    Variables(Map<String, String> values) {
        this.values = values;
    }

    /** Returns the value with its blanks, as a secret or a path needs. */
    Optional<String> verbatim(String name) {
        return Optional.ofNullable(values.get(name)).filter(value -> !value.isBlank());
    }

    Optional<String> text(String name) {
        return verbatim(name).map(String::strip);
    }

    Variables without(String prefix) {
        Map<String, String> others = new HashMap<>(values);
        others.keySet().removeIf(name -> name.startsWith(prefix));
        return new Variables(others);
    }

    boolean has(String name) {
        return verbatim(name).isPresent();
    }

    <T> Optional<T> parsed(String name, Function<String, T> parser) {
        try {
            return text(name).map(parser);
        } catch (IllegalArgumentException e) {
            throw new IllegalArgumentException(
                    Text.printable(name + "=" + values.get(name) + ": " + e.getMessage()), e);
        }
    }

    Optional<Integer> number(String name) {
        return parsed(name, value -> {
            if (!value.matches("[0-9]{1,9}")) {
                throw new IllegalArgumentException("expected a whole number from 0 to 999999999");
            }
            return Integer.valueOf(value);
        });
    }
}
