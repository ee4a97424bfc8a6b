package io.p2pcomm.internal.kit.program;

import io.p2pcomm.internal.kit.report.Finding;
import java.util.Map;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.TagFilter;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;

/**
 * Runs one test class without Maven. It reports each test as it ends, so a crash or a hang loses none that came before.
 * Arguments: CLASS [TAG_TO_LEAVE_OUT]
 */
public final class JunitMain implements TestExecutionListener {
    private static final int LONGEST_MESSAGE = 300;

    private final String testClass;
    private int passed;
    private int skipped;
    private int failed;

    private JunitMain(String testClass) {
        this.testClass = testClass;
    }

    public static void main(String[] arguments) {
        LauncherDiscoveryRequestBuilder request = LauncherDiscoveryRequestBuilder.request()
                .selectors(DiscoverySelectors.selectClass(arguments[0]))
                .configurationParameters(Map.of(
                        "junit.jupiter.execution.timeout.default", "60 s",
                        "junit.jupiter.execution.timeout.thread.mode.default", "SEPARATE_THREAD"));
        if (arguments.length > 1) {
            request.filters(TagFilter.excludeTags(arguments[1]));
        }
        JunitMain tally = new JunitMain(arguments[0].substring(arguments[0].lastIndexOf('.') + 1));
        LauncherFactory.create().execute(request.build(), tally);
        if (tally.passed + tally.failed == 0) {
            Finding.unable("none of its tests is for this machine and this run");
        }
        // A test that timed out may have left a thread that never ends.
        System.exit(tally.failed == 0 ? 0 : 1);
    }

    @Override
    public void executionStarted(TestIdentifier test) {
        if (test.isTest()) {
            System.out.println("started " + name(test));
        }
    }

    @Override
    public void executionSkipped(TestIdentifier test, String reason) {
        skip(test, reason);
        printTally();
    }

    @Override
    public void executionFinished(TestIdentifier test, TestExecutionResult result) {
        switch (result.getStatus()) {
            case SUCCESSFUL -> passed += test.isTest() ? 1 : 0;
            case ABORTED ->
                skip(test, result.getThrowable().map(Throwable::getMessage).orElse(""));
            case FAILED -> {
                failed++;
                result.getThrowable().ifPresent(thrown -> thrown.printStackTrace(System.out));
                String message = result.getThrowable().map(Throwable::toString).orElse("");
                Finding.remark("FAILED " + name(test) + ": "
                        + message.substring(0, Math.min(message.length(), LONGEST_MESSAGE)));
            }
        }
        printTally();
    }

    private void skip(TestIdentifier test, String reason) {
        skipped++;
        Finding.remark("Skipped " + method(test) + ": " + reason.replace("Assumption failed: ", ""));
    }

    private void printTally() {
        Finding.figure("Tests", testClass, "Passed", Integer.toString(passed));
        Finding.figure("Tests", testClass, "Skipped", Integer.toString(skipped));
        Finding.figure("Tests", testClass, "Failed", Integer.toString(failed));
    }

    private String method(TestIdentifier test) {
        return test.getSource().orElse(null) instanceof MethodSource source
                ? testClass + "." + source.getMethodName()
                : testClass;
    }

    /** A parameterized test's display name is its arguments, as in "[2] tcp". */
    private String name(TestIdentifier test) {
        return method(test) + (test.getDisplayName().startsWith("[") ? " " + test.getDisplayName() : "");
    }
}
