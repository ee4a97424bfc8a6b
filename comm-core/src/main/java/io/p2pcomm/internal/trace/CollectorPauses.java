package io.p2pcomm.internal.trace;

import com.sun.management.GarbageCollectionNotificationInfo;
import java.io.Closeable;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.util.List;
import java.util.function.Consumer;
import javax.management.ListenerNotFoundException;
import javax.management.Notification;
import javax.management.NotificationEmitter;
import javax.management.NotificationListener;
import javax.management.openmbean.CompositeData;

/** Reports the garbage collector's pauses, which the JVM tells to the millisecond, until it is closed. */
final class CollectorPauses implements Closeable {
    private final List<NotificationEmitter> collectors = ManagementFactory.getGarbageCollectorMXBeans().stream()
            .filter(NotificationEmitter.class::isInstance)
            .map(NotificationEmitter.class::cast)
            .toList();
    private final NotificationListener listener;

    CollectorPauses(Consumer<TraceEntry> pauses) {
        this.listener = (notification, _) -> report(notification, pauses);
        collectors.forEach(collector -> collector.addNotificationListener(listener, null, null));
    }

    private static void report(Notification notification, Consumer<TraceEntry> pauses) {
        long end = System.nanoTime() - (System.currentTimeMillis() - notification.getTimeStamp()) * 1_000_000;
        GarbageCollectionNotificationInfo info =
                GarbageCollectionNotificationInfo.from((CompositeData) notification.getUserData());
        // A concurrent collector's whole cycle runs beside the program; its pauses are told apart.
        if (!info.getGcAction().equals("end of GC cycle")) {
            long start = end - info.getGcInfo().getDuration() * 1_000_000;
            pauses.accept(new TraceEntry(
                    start, end, 0, 0, 0, 0, TraceEntry.details(TraceEntry.Activity.PAUSE, -1, -1, -1, false)));
        }
    }

    @Override
    public void close() throws IOException {
        try {
            for (NotificationEmitter collector : collectors) {
                collector.removeNotificationListener(listener);
            }
        } catch (ListenerNotFoundException e) {
            throw new IOException(e);
        }
    }
}
