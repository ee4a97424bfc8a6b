package io.p2pcomm.internal.engine.call;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.p2pcomm.Algorithm;
import io.p2pcomm.DataType;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.internal.reduce.BuiltInOp;
import io.p2pcomm.internal.reduce.CustomOp;
import io.p2pcomm.internal.text.Text;
import java.util.HashMap;
import java.util.Map;
import java.util.StringJoiner;
import java.util.zip.CRC32;
import org.jspecify.annotations.Nullable;

/**
 * Packs all that ranks must agree on, but for the count, into the word that every message carries, and spells it out.
 *
 * <pre>
 * bits  0-7 verb   8-14 forced algorithm + 1   15-20 type   21-31 root + 1   32-63 operator
 * </pre>
 *
 * A caller's own operator travels as a checksum of its name; the name itself is sent once, for messages to show.
 */
@SuppressWarnings("EnumOrdinal") // These orders are part of the wire format.
public final class Signatures {
    private static final int CUSTOM = 1 << 31;
    private static final int MAX_NAMES = 4096;

    private final Map<Integer, String> operatorNames = new HashMap<>();

    public static long pack(Verb verb, int forcedOrdinal, DataType type, int root, int operator) {
        return verb.ordinal()
                | (forcedOrdinal + 1L) << 8
                | (long) type.ordinal() << 15
                | (root + 1L) << 21
                | (long) operator << 32;
    }

    public static boolean forcesAlgorithm(long signature) {
        return (signature >>> 8 & 0x7f) != 0;
    }

    public static int operatorCode(@Nullable ReduceOp op) {
        if (op == null) {
            return 0;
        }
        if (op instanceof BuiltInOp builtIn) {
            return builtIn.ordinal() + 1;
        }
        CRC32 checksum = new CRC32();
        checksum.update(((CustomOp) op).label().getBytes(UTF_8));
        return (int) checksum.getValue() | CUSTOM;
    }

    public void learn(int operator, String name) {
        if (operatorNames.size() < MAX_NAMES) {
            operatorNames.put(operator, Text.printable(name));
        }
    }

    public static String verbLabel(long signature) {
        int index = (int) signature & 0xff;
        return index < Verb.values().length ? Verb.values()[index].label : "operation " + index;
    }

    /** Returns the call as a reader would write it, such as {@code reduce(8 FLOAT32, SUM, root 0)}. */
    public String describe(long signature, long count) {
        int index = (int) signature & 0xff;
        StringJoiner call = new StringJoiner(", ", verbLabel(signature) + "(", ")").setEmptyValue(verbLabel(signature));
        String type = nameAt(DataType.values(), (int) (signature >>> 15) & 0x3f);
        switch (index < Verb.values().length ? Verb.values()[index].count : Verb.Count.NONE) {
            case NONE -> {}
            case TYPE_ONLY -> call.add(type);
            case ELEMENTS -> call.add(count + " " + type);
            case CHECKSUM -> call.add(type).add("counts with checksum " + Long.toHexString(count));
        }
        int operator = (int) (signature >>> 32);
        if (operator < 0) {
            call.add("operator \"" + operatorNames.getOrDefault(operator, Integer.toHexString(operator)) + "\"");
        } else if (operator > 0) {
            call.add(nameAt(BuiltInOp.values(), operator - 1));
        }
        int root = ((int) (signature >>> 21) & 0x7ff) - 1;
        if (root >= 0) {
            call.add("root " + root);
        }
        int forced = ((int) (signature >>> 8) & 0x7f) - 1;
        if (forced >= 0) {
            call.add("forcing " + nameAt(Algorithm.values(), forced));
        }
        return call.toString();
    }

    private static String nameAt(Enum<?>[] constants, int index) {
        return index < constants.length ? constants[index].name() : "number " + index;
    }
}
