package io.p2pcomm.internal.cli.gather;

import io.p2pcomm.internal.cli.npy.NpyHeader;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/** What the shards are taken to be, and so how they are joined. */
enum JoinFormat {
    BYTES,
    NPY,
    NPZ,
    SAFETENSORS;

    /** The endings by which a reader would take the output for some format. */
    private static final List<String> SUFFIXES = List.of(
            ".npy",
            ".npz",
            ".safetensors",
            ".pt",
            ".pth",
            ".distcp",
            ".gguf",
            ".onnx",
            ".parquet",
            ".arrow",
            ".feather",
            ".h5",
            ".hdf5",
            ".csv");

    /** Goes by the shards' names and contents, and refuses containers that it cannot join. */
    static JoinFormat of(List<Shard> shards, boolean hasRules) {
        for (Shard shard : shards) {
            if (shard.isNamed(".distcp")) {
                throw new IllegalArgumentException(shard + " is a shard of torch.distributed.checkpoint, whose parts"
                        + " only its .metadata file can place. Merge it with torch.distributed.checkpoint.format_utils,"
                        + " or give --bytes to join the files all the same");
            }
        }
        if (shards.stream().anyMatch(shard -> shard.isNamed(".npy"))
                || shards.stream()
                        .allMatch(shard -> NpyHeader.hasMagic(shard.ends().head()))) {
            return NPY;
        } else if (areOneFile(shards)) {
            return BYTES;
        } else if (are(shards, ".npz", FileKind.NPZ)) {
            return NPZ;
        } else if (are(shards, ".safetensors", FileKind.SAFETENSORS)) {
            return SAFETENSORS;
        }
        List<Shard> filled = notEmpty(shards);
        if (filled.size() > 1 && filled.stream().noneMatch(shard -> shard.kind() == FileKind.OTHER)) {
            throw new IllegalArgumentException(
                    filled.getFirst() + " is a whole " + filled.getFirst().kind()
                            + " file, and the other shards are containers too: one after another they would make a corrupt"
                            + " file. Merge them with a tool for their format, or give --bytes to join them all the same");
        } else if (hasRules) {
            throw new IllegalArgumentException(
                    "--axis is for .npy, .npz and .safetensors files, and these shards would be joined as bytes");
        }
        return BYTES;
    }

    /** Returns whether arrays would be written under the name of another format. */
    boolean isMisnamedBy(Path output, List<Shard> shards) {
        // A lone shard is copied as bytes, and still has its format.
        JoinFormat written = this != BYTES || shards.size() > 1
                ? this
                : switch (shards.getFirst().kind()) {
                    case NPZ -> NPZ;
                    case SAFETENSORS -> SAFETENSORS;
                    default -> BYTES;
                };
        String name = output.toString().toLowerCase(Locale.ROOT);
        String own = "." + written.name().toLowerCase(Locale.ROOT);
        return written != BYTES
                && SUFFIXES.stream()
                        .filter(suffix -> name.endsWith(suffix) && !suffix.equals(own))
                        .anyMatch(suffix -> !shards.stream().allMatch(shard -> shard.isNamed(suffix)));
    }

    /** Returns what may be wrong with the result of joining these shards as bytes. */
    static List<String> doubtsAboutBytes(List<Shard> shards) {
        List<Shard> filled = notEmpty(shards);
        if (filled.size() < 2 || areOneFile(shards)) {
            return List.of();
        } else if (filled.stream().allMatch(shard -> shard.ends().looksLikeText())) {
            return fusedLines(filled);
        }
        return filled.stream()
                .filter(shard -> shard.kind().isKnownWhole())
                .limit(1)
                .map(shard -> shard + " is a whole " + shard.kind() + " file, but not all shards are: they were joined"
                        + " as bytes, which makes no valid file of that format")
                .toList();
    }

    private static List<String> fusedLines(List<Shard> shards) {
        List<String> unfinished = new ArrayList<>();
        for (int i = 0; i + 1 < shards.size(); i++) {
            FileEnds before = shards.get(i).ends();
            FileEnds after = shards.get(i + 1).ends();
            if (!before.endsWith("\n") && !before.endsWith("\r") && !after.has(0, "\n") && !after.has(0, "\r")) {
                unfinished.add(shards.get(i).toString());
            }
        }
        return unfinished.isEmpty()
                ? List.of()
                : List.of("no newline ends " + String.join(", ", unfinished) + ", so the last line there is fused with"
                        + " the first of the next shard; give --bytes if that is meant");
    }

    /**
     * Returns whether the shards are one container: a lone shard, or the pieces of a split file. A whole file beside
     * empty ones is not, since a writer that failed is the likelier cause of those.
     */
    private static boolean areOneFile(List<Shard> shards) {
        if (shards.size() == 1) {
            return shards.getFirst().kind() != FileKind.OTHER;
        }
        return shards.stream().allMatch(shard -> shard.kind() == FileKind.OTHER)
                && FileKind.of(FileEnds.joined(shards.stream().map(Shard::ends).toList()))
                        .isKnownWhole();
    }

    private static boolean are(List<Shard> shards, String suffix, FileKind kind) {
        return shards.stream().anyMatch(shard -> shard.isNamed(suffix))
                || shards.stream().allMatch(shard -> shard.kind() == kind);
    }

    private static List<Shard> notEmpty(List<Shard> shards) {
        return shards.stream().filter(shard -> shard.ends().bytes() > 0).toList();
    }
}
