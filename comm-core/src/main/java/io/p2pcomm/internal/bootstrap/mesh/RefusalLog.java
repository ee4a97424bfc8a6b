package io.p2pcomm.internal.bootstrap.mesh;

import java.util.LinkedHashSet;
import java.util.Set;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Records who was refused and why, for the error if joining times out. Ranks and strangers have a list each, so that a
 * port scan cannot hide a misconfigured rank.
 */
public final class RefusalLog {
    private static final Logger LOG = LoggerFactory.getLogger(RefusalLog.class);
    private static final int KEPT = 8;

    private final Set<String> ranks = new LinkedHashSet<>();
    private final Set<String> strangers = new LinkedHashSet<>();

    public void add(String who, HandshakeResult result) {
        if (result == HandshakeResult.NOT_OURS) {
            addStranger(who, result.reason());
        } else if (result != HandshakeResult.CROSSED) {
            String refusal = "refused " + who + ": " + result.reason();
            if (ranks.size() < KEPT && ranks.add(refusal) && result.deservesWarning()) {
                LOG.warn("{}", refusal);
            }
        }
    }

    public void addStranger(String who, String reason) {
        String refusal = "dropped " + who + ": " + reason;
        if (strangers.size() < KEPT && strangers.add(refusal)) {
            LOG.debug("{}", refusal);
        }
    }

    /** Returns a clause for each, to go at the end of a message. */
    public String clauses() {
        StringBuilder text = new StringBuilder();
        ranks.forEach(refusal -> text.append("; ").append(refusal));
        strangers.forEach(refusal -> text.append("; ").append(refusal));
        return text.toString();
    }
}
