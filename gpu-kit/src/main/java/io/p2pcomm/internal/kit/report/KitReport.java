package io.p2pcomm.internal.kit.report;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.List;

/** The file report.md. Each save replaces it whole, so it can be read at any moment, and after a kill. For one thread. */
public final class KitReport {
    private final Path file;
    private final List<ReportSection> sections = new ArrayList<>();
    private String headline = "the driver has not answered yet";
    private String status = "";

    public KitReport(Path file) {
        this.file = file;
    }

    /** Sets the first line, which says what the kit ran on. */
    public void headline(String text) {
        headline = text;
    }

    /** Sets the paragraph below the first line, which says how far the run is. */
    public void status(String text) {
        status = text;
    }

    public ReportSection addSection(String title) {
        ReportSection section = new ReportSection(title);
        sections.add(section);
        return section;
    }

    public void save() throws IOException {
        StringBuilder text = new StringBuilder();
        text.append("# P2PComm GPU kit: ").append(ReportSection.plain(headline)).append("\n\n");
        text.append(ReportSection.plain(status)).append('\n');
        sections.forEach(section -> text.append(section.markdown()));
        Path partial = file.resolveSibling(file.getFileName() + ".partial");
        Files.writeString(partial, text);
        Files.move(partial, file, StandardCopyOption.ATOMIC_MOVE);
    }
}
