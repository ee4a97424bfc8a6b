package io.p2pcomm.internal.transport.tcp;

import io.p2pcomm.CommException;
import java.io.IOException;
import java.io.InputStream;
import java.util.Arrays;
import java.util.List;
import java.util.Properties;

/** Explains the linkage errors and failed casts that come of an application's older Netty. It loads none of Netty's classes itself. */
public final class NettyVersion {
    private static final String OLDEST = "4.2.13";

    private NettyVersion() {}

    /** Throws an error that says what to do, if the first Netty on the class path is too old. */
    public static void explain(Throwable error) {
        for (String part : List.of("netty-transport", "netty-common", "netty-buffer")) {
            String found = firstVersionOf(part);
            if (!found.isEmpty() && Arrays.compare(numbers(found), numbers(OLDEST)) < 0) {
                throw new CommException(
                        "P2PComm needs Netty " + OLDEST + " or later, but the class path has " + part + " " + found
                                + " first; upgrade it, or depend on io.p2pcomm:comm-core-shaded, which has a Netty of its own",
                        error);
            }
        }
    }

    private static String firstVersionOf(String part) {
        String resource = "/META-INF/maven/io.netty/" + part + "/pom.properties";
        try (InputStream in = NettyVersion.class.getResourceAsStream(resource)) {
            Properties facts = new Properties();
            if (in != null) {
                facts.load(in);
            }
            return facts.getProperty("version", "");
        } catch (IOException _) {
            return "";
        }
    }

    private static int[] numbers(String version) {
        return Arrays.stream(version.split("\\.", -1))
                .takeWhile(word -> word.matches("[0-9]{1,9}"))
                .mapToInt(Integer::parseInt)
                .toArray();
    }
}
