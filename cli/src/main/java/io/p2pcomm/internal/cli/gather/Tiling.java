package io.p2pcomm.internal.cli.gather;

import static java.util.Objects.requireNonNull;

import io.p2pcomm.internal.cli.safetensors.ShardingInfo;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * How the shards' shares make up one array. The tiles cover it, and do not overlap. Each factory refuses shares that do
 * not fit together in its way.
 */
record Tiling(List<Long> shape, List<Tile> tiles) {
    /** A part of the array with the shares that hold it. They have to be alike, and the first is written. */
    record Tile(Box box, List<ArrayShare> copies) {}

    /** Every share is the whole array. */
    static Tiling replicated(List<ArrayShare> shares) {
        List<Long> shape = shares.getFirst().array().shape();
        for (ArrayShare share : shares) {
            if (!share.array().shape().equals(shape)) {
                throw otherShape(share, shares.getFirst(), "it has to be alike in all shards");
            }
        }
        return new Tiling(shape, List.of(new Tile(Box.whole(shape), shares)));
    }

    /** The shares follow each other along an axis, in rank order. */
    static Tiling concatenated(List<ArrayShare> shares, int axis) {
        List<Long> model = shares.getFirst().array().shape();
        List<Tile> tiles = new ArrayList<>();
        long length = 0;
        for (ArrayShare share : shares) {
            List<Long> shape = share.array().shape();
            if (shape.size() != model.size() || !with(shape, axis, 0).equals(with(model, axis, 0))) {
                throw otherShape(
                        share, shares.getFirst(), "only axis " + axis + " may differ, unless --axis names another");
            }
            List<Long> origin = with(Collections.nCopies(shape.size(), 0L), axis, length);
            tiles.add(new Tile(new Box(origin, shape), List.of(share)));
            length += shape.get(axis);
            if (length < 0) {
                throw new IllegalArgumentException("with " + share + " there are too many rows for any array");
            }
        }
        return new Tiling(with(model, axis, length), tiles);
    }

    /** The shares lie where their shards' metadata says, which may be in any order and along several axes. */
    static Tiling recorded(List<ArrayShare> shares) {
        ArrayShare first = shares.getFirst();
        Map<Box, List<ArrayShare>> copies = new LinkedHashMap<>();
        for (ArrayShare share : shares) {
            List<Long> shape = share.array().shape();
            if (shape.size() != first.array().shape().size()) {
                throw otherShape(share, first, "their numbers of axes differ");
            } else if (share.origin() == null || share.origin().size() != shape.size()) {
                throw new IllegalArgumentException(
                        ShardingInfo.KEY + " does not give an offset for each axis of " + share);
            }
            copies.computeIfAbsent(new Box(requireNonNull(share.origin()), shape), _ -> new ArrayList<>())
                    .add(share);
        }
        List<Tile> tiles = new ArrayList<>();
        copies.forEach((box, holders) -> tiles.add(new Tile(box, holders)));
        try {
            List<Tile> filled = filled(tiles);
            Tiling tiling = new Tiling(bounds(filled.isEmpty() ? tiles : filled), tiles);
            tiling.requireCover();
            return tiling;
        } catch (ArithmeticException e) {
            throw new IllegalArgumentException(ShardingInfo.KEY + " makes " + first + " too large for any file", e);
        }
    }

    /** Returns the tiles that have any elements. */
    List<Tile> filled() {
        return filled(tiles);
    }

    /** Returns the axes along which some tile is shorter than the array, in ascending order. */
    List<Integer> splitAxes() {
        List<Tile> filled = filled();
        return IntStream.range(0, shape.size())
                .filter(axis -> filled.stream()
                        .anyMatch(tile -> !tile.box.shape().get(axis).equals(shape.get(axis))))
                .boxed()
                .toList();
    }

    private static List<Tile> filled(List<Tile> tiles) {
        return tiles.stream().filter(tile -> !tile.box.isEmpty()).toList();
    }

    private static List<Long> bounds(List<Tile> tiles) {
        return IntStream.range(0, tiles.getFirst().box.shape().size())
                .mapToObj(axis -> tiles.stream()
                        .mapToLong(tile -> tile.box.end(axis))
                        .max()
                        .orElseThrow())
                .toList();
    }

    private void requireCover() {
        List<Tile> filled = filled();
        long covered = 0;
        for (int i = 0; i < filled.size(); i++) {
            Tile tile = filled.get(i);
            for (Tile earlier : filled.subList(0, i)) {
                if (tile.box.overlaps(earlier.box)) {
                    throw new IllegalArgumentException(
                            "by " + ShardingInfo.KEY + ", " + tile.copies.getFirst() + " overlaps the part in "
                                    + earlier.copies.getFirst().shard());
                }
            }
            covered = Math.addExact(covered, tile.box.volume());
        }
        long volume = Box.whole(shape).volume();
        if (covered != volume) {
            throw new IllegalArgumentException("a shard is missing: by " + ShardingInfo.KEY + ", "
                    + tiles.getFirst().copies.getFirst().array().label() + " has at least " + volume
                    + " elements, and the shards hold " + covered);
        }
    }

    private static List<Long> with(List<Long> numbers, int axis, long number) {
        List<Long> changed = new ArrayList<>(numbers);
        changed.set(axis, number);
        return changed;
    }

    private static IllegalArgumentException otherShape(ArrayShare share, ArrayShare first, String why) {
        return new IllegalArgumentException(
                share + " has shape " + share.array().shapeText() + ", but " + first + " has "
                        + first.array().shapeText() + "; " + why);
    }
}
