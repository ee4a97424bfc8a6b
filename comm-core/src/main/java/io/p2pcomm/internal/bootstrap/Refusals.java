package io.p2pcomm.internal.bootstrap;

import java.util.LinkedHashSet;
import java.util.Set;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Who was turned away and why, for the error if joining times out. Strangers cannot crowd out the ranks. */
final class Refusals {
    private static final Logger LOG = LoggerFactory.getLogger(Refusals.class);
    private static final int KEPT = 8;

    private final Set<String> ranks = new LinkedHashSet<>();
    private final Set<String> strangers = new LinkedHashSet<>();

    void add(String who, Verdict verdict) {
        if (verdict == Verdict.NOT_OURS) {
            addStranger(who, verdict.reason());
        } else if (verdict != Verdict.CROSSED) {
            String refusal = "refused " + who + ": " + verdict.reason();
            if (ranks.size() < KEPT && ranks.add(refusal) && verdict.deservesWarning()) {
                LOG.warn("{}", refusal);
            }
        }
    }

    void addStranger(String who, String reason) {
        String refusal = "dropped " + who + ": " + reason;
        if (strangers.size() < KEPT && strangers.add(refusal)) {
            LOG.debug("{}", refusal);
        }
    }

    /** Returns a clause for each, to go at the end of a message. */
    String clauses() {
        StringBuilder text = new StringBuilder();
        ranks.forEach(refusal -> text.append("; ").append(refusal));
        strangers.forEach(refusal -> text.append("; ").append(refusal));
        return text.toString();
    }
}
