package io.p2pcomm.internal.kit.run;

/** Ends a part that this machine cannot do. The message is the reason. */
public final class PartSkipped extends RuntimeException {
    private static final long serialVersionUID = 1;

    public PartSkipped(String reason) {
        super(reason);
    }

    public static void unless(boolean possible, String reason) {
        if (!possible) {
            throw new PartSkipped(reason);
        }
    }
}
