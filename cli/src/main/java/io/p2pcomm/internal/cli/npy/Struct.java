package io.p2pcomm.internal.cli.npy;

import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;

/** A structured type. Padding is not among the fields; it shows in their offsets and in the size. */
record Struct(List<Field> fields, int bytes) implements Dtype {
    /**
     * One field.
     *
     * @param name as Python writes it: a string, or a title and a string
     * @param shape of a field that is an array; otherwise empty
     */
    record Field(String name, int offset, Dtype type, List<Long> shape) {
        int count() {
            return checkedSize(NpyHeader.product(shape));
        }

        int end() {
            return checkedSize(offset + (long) count() * type.bytes());
        }

        @Override
        public String toString() {
            return "(" + name + ", " + type + (shape.isEmpty() ? "" : ", " + Literal.tuple(shape)) + ")";
        }
    }

    /** Reads the {@code descr} of a header or of a field. */
    static Dtype parse(Literal descr) {
        return switch (descr) {
            case Literal.Text text -> Scalar.parse(text.content());
            case Literal.Sequence list -> ofFields(list.items());
            default -> throw damaged();
        };
    }

    private static Struct ofFields(List<Literal> entries) {
        List<Field> fields = new ArrayList<>();
        int offset = 0;
        for (Literal entry : entries) {
            if (!(entry instanceof Literal.Tuple(List<Literal> parts)) || parts.size() < 2 || parts.size() > 3) {
                throw damaged();
            }
            List<Long> shape = parts.size() == 3 ? NpyHeader.shape(parts.get(2)) : List.of();
            Field field = new Field(name(parts.get(0)), offset, parse(parts.get(1)), shape);
            boolean padding = field.name().equals("''") && field.type() instanceof Scalar raw && raw.kind() == 'V';
            if (!padding) {
                fields.add(field);
            }
            offset = field.end();
        }
        return new Struct(fields, offset);
    }

    private static String name(Literal name) {
        boolean titled = name instanceof Literal.Tuple(List<Literal> parts)
                && parts.size() == 2
                && parts.stream()
                        .allMatch(part -> part instanceof Literal.Text || part instanceof Literal.IntegerLiteral);
        if (!titled && !(name instanceof Literal.Text)) {
            throw damaged();
        }
        return name.toString();
    }

    private static IllegalArgumentException damaged() {
        return new IllegalArgumentException("the type in its header is not one that can be read");
    }

    static int checkedSize(long bytes) {
        if (bytes > MAX_BYTES) {
            throw new IllegalArgumentException("one of its items is larger than " + (MAX_BYTES >> 20) + " MiB");
        }
        return (int) bytes;
    }

    @Override
    public Optional<Dtype> join(Dtype other) {
        if (!(other instanceof Struct that) || that.fields.size() != fields.size()) {
            return Optional.empty();
        }
        List<Field> joined = new ArrayList<>();
        int offset = 0;
        for (int i = 0; i < fields.size(); i++) {
            Field mine = fields.get(i);
            Field theirs = that.fields.get(i);
            Optional<Dtype> type = mine.type().join(theirs.type());
            if (type.isEmpty()
                    || !mine.name().equals(theirs.name())
                    || !mine.shape().equals(theirs.shape())) {
                return Optional.empty();
            }
            joined.add(new Field(mine.name(), offset, type.get(), mine.shape()));
            offset = joined.getLast().end();
        }
        return Optional.of(new Struct(joined, offset));
    }

    @Override
    public void convert(MemorySegment from, long fromOffset, Dtype target, MemorySegment to, long toOffset) {
        for (int i = 0; i < fields.size(); i++) {
            Field source = fields.get(i);
            Field goal = ((Struct) target).fields.get(i);
            long count = goal.type().bytes() == 0 ? 0 : source.count();
            for (long k = 0; k < count; k++) {
                long sourceAt = fromOffset + source.offset() + k * source.type().bytes();
                long goalAt = toOffset + goal.offset() + k * goal.type().bytes();
                source.type().convert(from, sourceAt, goal.type(), to, goalAt);
            }
        }
    }

    @Override
    public String toString() {
        return fields.stream().map(Field::toString).collect(Collectors.joining(", ", "[", "]"));
    }
}
