package io.p2pcomm.internal.bootstrap.config;

import io.p2pcomm.CommOptions;
import java.util.Optional;

/** The settings that matter only while a rank joins. Not a record, so that the secret is in no {@code toString}. */
public final class JoinSettings {
    private final CommOptions options;
    private final Variables variables;
    private final Optional<PortRange> ports;
    private final Optional<Endpoint> advertise;
    private final boolean encrypts;

    /** Returns the settings that this process's variables give, for a launcher. */
    public static JoinSettings fromEnvironment() {
        return new JoinSettings(CommOptions.defaults(), new Variables(System.getenv()));
    }

    JoinSettings(CommOptions options, Variables variables) {
        this.options = options;
        this.variables = variables;
        this.ports =
                options.ports().map(PortRange::parse).or(() -> variables.parsed("P2PCOMM_PORTS", PortRange::parse));
        this.encrypts = options.encrypt()
                .or(() -> variables.parsed("P2PCOMM_ENCRYPT", Switches::parse))
                .orElse(false);
        this.advertise = options.advertise()
                .map(Endpoint::parseWithOptionalPort)
                .or(() -> variables.parsed("P2PCOMM_ADVERTISE", Endpoint::parseWithOptionalPort));
    }

    /** Returns what the caller set, for the settings whose variables depend on the launcher. */
    CommOptions options() {
        return options;
    }

    public Optional<PortRange> ports() {
        return ports;
    }

    /** Returns the address to publish; port 0 stands for the bound one. */
    public Optional<Endpoint> advertise() {
        return advertise;
    }

    public Optional<String> networkInterface() {
        return options.networkInterface().map(String::strip).or(() -> variables.text("P2PCOMM_INTERFACE"));
    }

    public boolean encrypts() {
        return encrypts;
    }

    public String jobId() {
        return options.jobId().or(() -> variables.text("P2PCOMM_JOB_ID")).orElse("");
    }

    /** Returns the secret, making the user's own on first use if none is set. */
    public String secret() {
        return options.secret().orElseGet(() -> Secrets.from(variables));
    }

    @Override
    public String toString() {
        return "JoinSettings[interface=" + networkInterface() + ", ports=" + ports + ", advertise=" + advertise + "]";
    }
}
