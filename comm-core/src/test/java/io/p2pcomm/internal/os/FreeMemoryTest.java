package io.p2pcomm.internal.os;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.DataType;
import io.p2pcomm.internal.memory.Buffer;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

class FreeMemoryTest {
    @TempDir
    Path root;

    @Test
    void aSystemThatDoesNotTellRefusesNothing() {
        assertEquals(Optional.empty(), FreeMemory.shortage(root, 1L << 60));
    }

    @Test
    void swapCountsAsRoom() throws IOException {
        write("proc/meminfo", "MemAvailable:   3 kB\nSwapFree:  1 kB\n");
        assertRoom(4096, "the host");
    }

    @Test
    void aLimitAboveTheOwnGroupCountsAndItsFileCacheIsRoom() throws IOException {
        write("proc/meminfo", "MemAvailable: 1000 kB\n");
        write("proc/self/cgroup", "0::/job/step\n");
        write("sys/fs/cgroup/job/step/memory.max", "max\n");
        write("sys/fs/cgroup/job/step/memory.current", "10\n");
        write("sys/fs/cgroup/job/memory.max", "1000\n");
        write("sys/fs/cgroup/job/memory.current", "900\n");
        write("sys/fs/cgroup/job/memory.stat", "file 500\nshmem 450\ninactive_file 30\nactive_file 20\n");
        assertRoom(150, "cgroup/job has");
    }

    @Test
    void aContainerUnderVersionOneSeesItsGroupAsTheTop() throws IOException {
        write("proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/docker/abc\n0::/\n");
        write("sys/fs/cgroup/memory/memory.limit_in_bytes", "1000\n");
        write("sys/fs/cgroup/memory/memory.usage_in_bytes", "600\n");
        write("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 7\n");
        assertRoom(407, "limit of 1000");
    }

    @Test
    @EnabledOnOs(OS.LINUX)
    void aBufferThatCannotFitIsRefusedWithTheReason() {
        String message = assertThrows(OutOfMemoryError.class, () -> Buffer.allocate(DataType.INT8, 1L << 55))
                .getMessage();
        assertTrue(message.contains("the host has only"), message);
    }

    private void assertRoom(long bytes, String limitedBy) {
        assertEquals(Optional.empty(), FreeMemory.shortage(root, bytes));
        String shortage = FreeMemory.shortage(root, bytes + 1).orElseThrow();
        assertTrue(shortage.contains(limitedBy) && shortage.contains("only " + bytes + " bytes"), shortage);
    }

    private void write(String file, String text) throws IOException {
        Files.createDirectories(root.resolve(file).getParent());
        Files.writeString(root.resolve(file), text);
    }
}
