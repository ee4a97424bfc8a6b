package io.p2pcomm.internal.cli.gather;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.zip.CRC32;
import java.util.zip.ZipEntry;
import java.util.zip.ZipInputStream;
import java.util.zip.ZipOutputStream;

/** Small checkpoint files for tests, made and read without the code under test. Data is given as Latin-1 text. */
final class Checkpoints {
    private Checkpoints() {}

    /** Returns an array of bytes as NumPy saves it, if the header is short. */
    static byte[] npy(String shape, String data) {
        String header = "{'descr': '|u1', 'fortran_order': False, 'shape': " + shape + ", }";
        return ("\223NUMPY\1\0v\0" + "%-117s\n".formatted(header) + data).getBytes(ISO_8859_1);
    }

    static byte[] zip(boolean compressed, String comment, Map<String, byte[]> members) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (ZipOutputStream zip = new ZipOutputStream(bytes)) {
            zip.setComment(comment);
            for (Map.Entry<String, byte[]> member : members.entrySet()) {
                ZipEntry entry = new ZipEntry(member.getKey());
                if (!compressed) {
                    CRC32 checksum = new CRC32();
                    checksum.update(member.getValue());
                    entry.setMethod(ZipEntry.STORED);
                    entry.setSize(member.getValue().length);
                    entry.setCrc(checksum.getValue());
                }
                zip.putNextEntry(entry);
                zip.write(member.getValue());
            }
        }
        return bytes.toByteArray();
    }

    static byte[] npz(Map<String, byte[]> members) throws IOException {
        return zip(false, "", members);
    }

    /** Reads by the headers before each member, and checks their checksums. */
    static Map<String, byte[]> unzip(byte[] archive) throws IOException {
        Map<String, byte[]> members = new LinkedHashMap<>();
        try (ZipInputStream zip = new ZipInputStream(new ByteArrayInputStream(archive))) {
            for (ZipEntry entry = zip.getNextEntry(); entry != null; entry = zip.getNextEntry()) {
                members.put(entry.getName(), zip.readAllBytes());
            }
        }
        return members;
    }

    /** Takes the header with single quotes for double ones, and pads it as the safetensors library does. */
    static byte[] safetensors(String header, String data) {
        String json = header.replace('\'', '"');
        byte[] text = (json + " ".repeat(Math.floorMod(-json.getBytes(UTF_8).length, 8))).getBytes(UTF_8);
        return ByteBuffer.allocate(8 + text.length + data.length())
                .order(LITTLE_ENDIAN)
                .putLong(text.length)
                .put(text)
                .put(data.getBytes(ISO_8859_1))
                .array();
    }

    static String tensor(String name, String type, String shape, int begin, int end) {
        return "'%s':{'dtype':'%s','shape':%s,'data_offsets':[%d,%d]}".formatted(name, type, shape, begin, end);
    }
}
