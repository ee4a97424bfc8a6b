package io.p2pcomm.djl;

import ai.djl.training.listener.EarlyStoppingListener.EarlyStoppedException;
import ai.djl.translate.TranslateException;
import io.p2pcomm.P2PComm;
import io.p2pcomm.PeerFailedException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.SeekableByteChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Carries out a {@link TrainingPlan} while ranks come and go. A failure may find the ranks at different calls, so after each
 * change of communicator all begin again at {@link #enter}, as a newcomer does, and the job's {@link Progress} alone says
 * what comes next.
 *
 * <p>An epoch is saved before it is validated and its listeners are told. A job that resumes from there does both again, so it
 * makes the same decisions, such as to stop or to unfreeze a layer.
 */
final class ElasticLoop {
    private static final Logger LOG = LoggerFactory.getLogger(ElasticLoop.class);

    private final DataParallel parallel;
    private final Settings settings;
    private final TrainingPlan plan;

    /** The newest communicator, to which {@link #parallel} may not have moved yet. */
    private P2PComm comm;

    private boolean entered;
    private boolean begun;

    ElasticLoop(DataParallel parallel, Settings settings, TrainingPlan plan) {
        this.parallel = parallel;
        this.settings = settings;
        this.plan = plan;
        this.comm = parallel.comm();
    }

    void run() throws IOException, TranslateException {
        if (settings.rule() == null) {
            throw new IllegalStateException(
                    "fit() needs a StepRule, as DJL's optimisers keep their state private, so that"
                            + " it can be neither saved nor sent to another rank; give one to the builder's optimizer()");
        }
        plan.training.prepare();
        if (plan.validation != null) {
            plan.validation.prepare();
        }
        while (true) {
            try {
                if (!entered) {
                    enter();
                }
                if (!advance()) {
                    return;
                }
            } catch (EarlyStoppedException _) {
                announce("stopped early");
                return;
            } catch (PeerFailedException lost) {
                // The launcher is about to end the job. Until then, fewer ranks would train on and save.
                if ("false".equals(System.getenv("P2PCOMM_KEEP_GOING"))) {
                    LOG.warn("to go on without a lost rank, give p2pcomm launch --keep-going or --replace");
                    throw lost;
                }
                changeTo(comm.shrink());
            }
        }
    }

    /** Does the next thing, and returns false if there is none. */
    private boolean advance() throws IOException, TranslateException {
        if (parallel.progress().ended != null) {
            parallel.closeEpoch(plan.validation);
        } else if (parallel.epoch() >= plan.epochs) {
            return false;
        } else {
            Optional<P2PComm> larger = grow();
            if (larger.isPresent()) {
                changeTo(larger.get());
            } else {
                step();
            }
        }
        return true;
    }

    private void step() throws IOException, TranslateException {
        parallel.trainStep(plan.training);
        if (plan.checkpoint != null
                && (parallel.progress().ended != null || parallel.steps() % plan.stepsPerCheckpoint == 0)) {
            parallel.save(plan.checkpoint);
        }
    }

    private Optional<P2PComm> grow() {
        try {
            return plan.grows ? comm.grow() : Optional.empty();
        } catch (IllegalStateException e) {
            throw new IllegalStateException(
                    "fit() could not take in a replacement for a lost rank: " + e.getMessage()
                            + ". To train without replacements, use the plan's withoutGrowing()",
                    e);
        }
    }

    private void changeTo(P2PComm next) {
        P2PComm old = comm;
        comm = next;
        entered = false;
        parallel.own(next);
        old.close();
    }

    private void enter() {
        if (!comm.equals(parallel.comm())) {
            parallel.moveTo(comm);
            announce("the ranks have changed");
        }
        Agreement.requireSame(comm, describePlan(), "give every rank the same plan, with the whole of each data set");
        if (plan.checkpoint != null) {
            openCheckpoint(plan.checkpoint);
        } else if (settings.sharded()) {
            throw new IllegalArgumentException(
                    "a lost rank takes its shard of the optimiser's state with it, so fit() needs"
                            + " a checkpoint to go back to; add savingTo() to the plan, or do not shard the optimiser");
        }
        begun = true;
        parallel.tellListeners();
        entered = true;
    }

    private void announce(String event) {
        if (comm.rank() == 0) {
            LOG.info(
                    "{}: {} steps and {} epochs done, world size {}",
                    event,
                    parallel.steps(),
                    parallel.epoch(),
                    comm.worldSize());
        }
    }

    private List<String> describePlan() {
        return List.of(
                "a plan of " + plan.epochs + " epochs",
                "a training set of " + plan.training.size() + " examples",
                plan.validation == null
                        ? "no validation"
                        : "a validation set of " + plan.validation.size() + " examples",
                plan.checkpoint == null ? "no checkpoint" : "a checkpoint every " + plan.stepsPerCheckpoint + " steps",
                plan.grows ? "a plan that grows" : "a plan withoutGrowing()");
    }

    /** Any rank may come to be rank 0, so each has to be able to save, and to load if shards can be lost. */
    private void openCheckpoint(Path file) {
        Agreement.throwOnAll(comm, whyUnwritable(file).orElse(null));
        boolean starts = comm.broadcast(begun ? 0L : 1L, 0) == 1;
        boolean resumes =
                parallel.needsCheckpoint() || (starts && comm.broadcast(Files.exists(file) ? 1L : 0L, 0) == 1);
        if (resumes && parallel.resume(file)) {
            announce("resumed from the checkpoint");
        } else {
            parallel.save(file);
        }
        if (starts && settings.sharded()) {
            Agreement.requireSame(
                    comm,
                    List.of(describeFile(file)),
                    "with a sharded optimiser, whichever rank is left has to load " + file
                            + ", so put it on a file system that all ranks share");
        }
    }

    private static Optional<RuntimeException> whyUnwritable(Path file) {
        try {
            Path folder = file.toAbsolutePath().resolveSibling(".").normalize();
            if (!Files.isDirectory(folder)) {
                Files.createDirectories(folder);
            }
            Files.delete(Files.createTempFile(folder, ".p2pcomm-", ".probe"));
            return Optional.empty();
        } catch (IOException e) {
            return Optional.of(new IllegalArgumentException(
                    "this rank could not save " + file + " if the ranks before it were lost: " + e, e));
        }
    }

    /** A checkpoint ends in its checksum. */
    private static String describeFile(Path file) {
        try (SeekableByteChannel channel = Files.newByteChannel(file)) {
            ByteBuffer checksum = ByteBuffer.allocate(Integer.BYTES);
            channel.position(Math.max(0, channel.size() - Integer.BYTES)).read(checksum);
            return "a checkpoint with the checksum %08x".formatted(checksum.getInt(0));
        } catch (IOException e) {
            return "no checkpoint that it can read (" + e + ")";
        }
    }
}
