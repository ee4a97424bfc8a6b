package io.p2pcomm.internal.cli.bench;

import java.io.IOException;
import java.io.PrintStream;
import java.util.Locale;

/** Prints results as nccl-tests does, or as CSV, in which case the comments go to another stream. */
public record Table(PrintStream out, PrintStream asides, boolean csv) {
    public void comment(String text) {
        (csv ? asides : out).println(("# " + text).strip());
    }

    public void header() {
        if (csv) {
            out.println("size,count,type,time,algbw,busbw,#wrong");
        } else {
            comment("");
            out.println("#       size        count      type        time     algbw     busbw  #wrong");
            out.println("#        (B)   (elements)                  (us)    (GB/s)    (GB/s)");
        }
    }

    public void row(Sweep.Result result) {
        double algbw = result.algorithmGigabytesPerSecond();
        Object[] cells = {
            result.bytes(),
            result.count(),
            result.type().name().toLowerCase(Locale.ROOT),
            result.seconds() * 1e6,
            algbw,
            algbw * result.busFactor(),
            result.wrong()
        };
        out.println(
                csv
                        ? String.format(Locale.ROOT, "%d,%d,%s,%.3f,%.6f,%.6f,%d", cells)
                        : String.format(Locale.ROOT, "%12d %12d %9s %11.2f %9.2f %9.2f %7d", cells));
    }

    /** Throws if some of the results were lost, as on a full disk, which a {@code PrintStream} keeps to itself. */
    public void requireWritten() throws IOException {
        if (out.checkError()) {
            throw new IOException("could not write all of the results to standard output");
        }
    }
}
