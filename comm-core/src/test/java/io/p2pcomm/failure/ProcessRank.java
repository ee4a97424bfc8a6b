package io.p2pcomm.failure;

import io.p2pcomm.testing.Jvms;
import java.io.BufferedOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;

/**
 * A rank in a JVM of its own, which takes its steps one at a time through a pipe, and ends when that closes. A start
 * costs more than most tests, so one that lives through a job waits for the next.
 */
final class ProcessRank implements Rank {
    private static final Queue<ProcessRank> IDLE = new ConcurrentLinkedQueue<>();

    private final Process process;
    private final ObjectOutputStream steps;
    private final Queue<Call<?>> unanswered = new ConcurrentLinkedQueue<>();
    private final boolean reusable;
    private volatile boolean stopped;

    private ProcessRank(List<String> prefix, List<String> jvmOptions, boolean reusable) {
        List<String> command = new ArrayList<>(prefix);
        command.addAll(Jvms.core().command("-Xmx128m", "-Xlog:disable"));
        // Configuring Logback would lengthen every start.
        command.add("-Dslf4j.provider=org.slf4j.helpers.NOP_FallbackServiceProvider");
        command.add("-Dslf4j.internal.verbosity=ERROR");
        command.addAll(jvmOptions);
        command.add(ProcessRank.class.getName());
        this.reusable = reusable;
        try {
            process = new ProcessBuilder(command)
                    .redirectError(ProcessBuilder.Redirect.INHERIT)
                    .start();
            steps = new ObjectOutputStream(process.getOutputStream());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        Thread.ofPlatform().name("test-answers").daemon().start(this::readAnswers);
    }

    static ProcessRank take() {
        ProcessRank idle = IDLE.poll();
        return idle != null ? idle : new ProcessRank(List.of(), List.of(), true);
    }

    /** Starts one for a single test, by way of a command such as {@code nsenter}. */
    static ProcessRank special(List<String> prefix, String... jvmOptions) {
        return new ProcessRank(prefix, List.of(jvmOptions), false);
    }

    @Override
    public synchronized <T> Call<T> ask(Query<T> query) {
        Call<T> call = new Call<>();
        unanswered.add(call);
        try {
            steps.writeObject(query);
            steps.reset();
            steps.flush();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return call;
    }

    long pid() {
        return process.pid();
    }

    /** Sends SIGKILL, and returns when the process was gone. */
    long kill() {
        process.destroyForcibly();
        awaitExit();
        return System.nanoTime();
    }

    int awaitExit() {
        return process.onExit().orTimeout(45, TimeUnit.SECONDS).join().exitValue();
    }

    /** Makes its main method return. */
    void closeInput() throws IOException {
        steps.close();
    }

    void stop() {
        Posix.signal(pid(), Posix.SIGSTOP);
        awaitStop();
    }

    /** Waits until every thread stands still. */
    void awaitStop() {
        stopped = true;
        Job.await(() -> {
            try (Stream<Path> threads = Files.list(Path.of("/proc/" + pid() + "/task"))) {
                for (Path thread : threads.toList()) {
                    if (!Files.readString(thread.resolve("stat")).contains(") T ")) {
                        return false;
                    }
                }
                return true;
            } catch (IOException _) {
                return false;
            }
        });
    }

    void resume() {
        Posix.signal(pid(), Posix.SIGCONT);
        stopped = false;
    }

    @Override
    public void dismiss() {
        if (reusable && process.isAlive() && !stopped && unanswered.isEmpty()) {
            run(Seat::clear);
            IDLE.add(this);
        } else {
            kill();
        }
    }

    private void readAnswers() {
        try (ObjectInputStream answers = new ObjectInputStream(process.getInputStream())) {
            while (true) {
                Call.Outcome outcome = (Call.Outcome) answers.readObject();
                unanswered.remove().complete(outcome);
            }
        } catch (IOException | ClassNotFoundException e) {
            Throwable ended = new IOException("process " + pid() + " has ended", e);
            unanswered.forEach(call -> call.complete(new Call.Outcome(null, ended, System.nanoTime())));
        }
    }

    public static void main(String[] args) throws IOException, ClassNotFoundException {
        Seat seat = new Seat();
        ObjectOutputStream answers = new ObjectOutputStream(new BufferedOutputStream(System.out));
        System.setOut(System.err);
        try (ObjectInputStream in = new ObjectInputStream(System.in)) {
            while (true) {
                answers.writeObject(Call.Outcome.of((Query<?>) in.readObject(), seat));
                answers.reset();
                answers.flush();
            }
        } catch (EOFException _) {
            // Returns as a program does that has forgotten to close.
        }
    }
}
