package io.p2pcomm.internal.bootstrap.config;

import static io.p2pcomm.internal.bootstrap.Joiner.assertMentions;
import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.p2pcomm.CommOptions;
import io.p2pcomm.internal.bootstrap.Job;
import io.p2pcomm.internal.bootstrap.mesh.Mesh;
import io.p2pcomm.testing.Ports;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.FutureTask;
import java.util.function.BiFunction;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class LauncherTest {
    private static final String LAUNCH =
            "P2PCOMM_RANK=1 P2PCOMM_WORLD_SIZE=2 P2PCOMM_LOCAL_RANK=1 P2PCOMM_RENDEZVOUS=h:7";
    private static final String TORCHRUN =
            "RANK=2 WORLD_SIZE=3 LOCAL_RANK=2 LOCAL_WORLD_SIZE=3 MASTER_ADDR=master MASTER_PORT=29500";
    private static final String MPIRUN = "OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_LOCAL_RANK=3"
            + " OMPI_COMM_WORLD_LOCAL_SIZE=4 PMIX_NAMESPACE=prterun-h-12@1";
    private static final String MPIEXEC = "PMI_RANK=4 PMI_SIZE=5 MPI_LOCALRANKID=4 MPI_LOCALNRANKS=5";
    private static final String BATCH = "SLURM_JOB_ID=9 SLURM_PROCID=0 SLURM_LOCALID=0 SLURM_NTASKS=6";
    private static final String SRUN = BATCH + " SLURM_PROCID=5 SLURM_LOCALID=5 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=6"
            + " SLURM_STEP_NUM_NODES=1 SLURM_STEP_NODELIST=n[01-04,07]";
    private static final Map<LauncherKind, String> ALL = Map.of(
            LauncherKind.LAUNCH, LAUNCH,
            LauncherKind.TORCHRUN, TORCHRUN,
            LauncherKind.OPEN_MPI, MPIRUN,
            LauncherKind.HYDRA, MPIEXEC,
            LauncherKind.SLURM, SRUN);

    private static Map<String, String> environment(String... assignments) {
        Map<String, String> environment = new HashMap<>();
        for (String assignment : String.join(" ", assignments).split(" ", -1)) {
            environment.put(assignment.split("=", 2)[0], assignment.split("=", 2)[1]);
        }
        return environment;
    }

    private static Variables variables(String... assignments) {
        return new Variables(environment(assignments));
    }

    private static List<Object> place(CommOptions options, String... assignments) {
        Job job = Job.fromEnvironment(Settings.resolve(options, Map.of()), environment(assignments));
        return List.of(job.rank(), job.worldSize(), job.localRank().orElse(-1));
    }

    private static List<Object> place(String... assignments) {
        return place(CommOptions.defaults(), assignments);
    }

    @Test
    void eachLauncherGivesThePlace() {
        assertEquals(List.of(1, 2, 1), place(LAUNCH));
        assertEquals(List.of(2, 3, 2), place(TORCHRUN));
        assertEquals(List.of(3, 4, 3), place(MPIRUN));
        assertEquals(List.of(4, 5, 4), place(MPIEXEC));
        assertEquals(List.of(5, 6, 5), place(SRUN, "PMI_RANK=0 PMI_SIZE=2"));
        assertEquals(List.of(1, 2, -1), place("P2PCOMM_SELF=127.0.0.1:2 P2PCOMM_PEERS=127.0.0.1:1,127.0.0.1:2,"));
        CommOptions own = CommOptions.builder()
                .self("[::1]:1")
                .peers(List.of("[::1]:1", "[::1]:2"))
                .build();
        assertEquals(List.of(0, 2, -1), place(own, TORCHRUN));
    }

    @Test
    void aBatchScriptOrAStrayRankIsAWorldOfOneThatNeedsNoNetwork() {
        assertEquals(List.of(0, 1, 0), place(BATCH, "RANK=3"));
        Settings settings = Settings.resolve(CommOptions.defaults(), Map.of());
        Mesh mesh = Job.fromEnvironment(settings, Map.of()).connect(null, settings);
        assertArrayEquals(new byte[][] {{7}}, mesh.exchange(new byte[] {7}).toArray());
    }

    @Test
    void theInnermostWinsHoweverTheyNest() {
        ALL.forEach((outer, outers) -> ALL.forEach((inner, inners) -> {
            List<AncestorProcess> ancestors = List.of(
                    new AncestorProcess(30, "wrapper.sh", environment(outers, inners)),
                    inner == LauncherKind.SLURM
                            ? new AncestorProcess(20, "slurmstepd", Map.of())
                            : new AncestorProcess(20, "launcher", environment(outers)),
                    new AncestorProcess(10, "bash", Map.of()));
            assertEquals(
                    Optional.of(inner),
                    LauncherKind.innermost(variables(outers, inners), () -> ancestors),
                    "in " + outer);
        }));
    }

    @Test
    void withNoAncestorsToReadTheUsualNestingIsAssumed() {
        List<AncestorProcess> unknown = List.of(new AncestorProcess(20, "", Map.of()));
        assertEquals(
                Optional.of(LauncherKind.TORCHRUN),
                LauncherKind.innermost(variables(SRUN, MPIRUN, TORCHRUN), () -> unknown));
        assertEquals(Optional.of(LauncherKind.OPEN_MPI), LauncherKind.innermost(variables(SRUN, MPIRUN), List::of));
    }

    @Test
    void aWrapperScriptsPeerListBeatsItsLauncher() {
        List<AncestorProcess> slurm = List.of(new AncestorProcess(20, "slurmstepd", Map.of()));
        Variables variables = variables(SRUN, "P2PCOMM_SELF=a:1 P2PCOMM_PEERS=a:1");
        assertEquals(Optional.of(LauncherKind.PEER_LIST), LauncherKind.innermost(variables, () -> slurm));
    }

    @Test
    void acrossHostsTheRendezvousIsDerivedOrAskedFor() {
        CommOptions none = CommOptions.defaults();
        assertEquals(new Endpoint("master", 0), LauncherKind.TORCHRUN.rendezvous(none, variables(TORCHRUN), false));
        assertEquals(new Endpoint("n01", 0), LauncherKind.SLURM.rendezvous(none, variables(SRUN), false));
        assertEquals(
                new Endpoint("127.0.0.1", 0), LauncherKind.OPEN_MPI.rendezvous(none, variables(LAUNCH, MPIRUN), true));
        assertEquals(
                new Endpoint("h", 9),
                LauncherKind.OPEN_MPI.rendezvous(none, variables(MPIRUN, "P2PCOMM_RENDEZVOUS=h:9"), false));
        for (String twoHosts : List.of(MPIRUN + " OMPI_COMM_WORLD_LOCAL_SIZE=2", MPIEXEC + " MPI_LOCALNRANKS=2")) {
            assertMentions(
                    assertThrows(IllegalArgumentException.class, () -> place(twoHosts)),
                    "several hosts",
                    "P2PCOMM_RENDEZVOUS");
        }
    }

    @Test
    void jobsAndRestartsOnOneHostHaveIdsOfTheirOwn() {
        Map<LauncherKind, List<String>> changes = Map.of(
                LauncherKind.TORCHRUN, List.of("MASTER_PORT=29501", "TORCHELASTIC_RESTART_COUNT=1"),
                LauncherKind.OPEN_MPI, List.of("PMIX_NAMESPACE=prterun-h-13@1"),
                LauncherKind.SLURM, List.of("SLURM_JOB_ID=10", "SLURM_STEP_ID=1"));
        changes.forEach((launcher, each) -> each.forEach(change -> assertNotEquals(
                launcher.jobName(variables(ALL.get(launcher)), true, List::of),
                launcher.jobName(variables(ALL.get(launcher), change), true, List::of))));
        BiFunction<Integer, Integer, MeetingPlace.JobName> hydra = (wrapper, proxy) -> LauncherKind.HYDRA.jobName(
                variables(MPIEXEC),
                true,
                () -> List.of(
                        new AncestorProcess(wrapper, "sh", environment(MPIEXEC)),
                        new AncestorProcess(proxy, "hydra_pmi_proxy", Map.of())));
        assertEquals(hydra.apply(31, 20), hydra.apply(32, 20));
        assertNotEquals(hydra.apply(31, 20), hydra.apply(31, 21));
    }

    private static Job.Growth growth(String... assignments) {
        Map<String, String> environment = environment(assignments);
        Settings settings = Settings.resolve(CommOptions.defaults(), environment);
        return Job.fromEnvironment(settings, environment).growth(settings);
    }

    @Test
    void onlyAJobWithAnIdentityCanGrow() {
        String hydraAcrossHosts = MPIEXEC + " MPI_LOCALNRANKS=2 P2PCOMM_RENDEZVOUS=h:7";
        for (String nameless : List.of(LAUNCH, TORCHRUN, TORCHRUN + " TORCHELASTIC_RUN_ID=none", hydraAcrossHosts)) {
            assertEquals(Job.Growth.NO_IDENTITY, growth(nameless), nameless);
            assertEquals(Job.Growth.POSSIBLE, growth(nameless, "P2PCOMM_JOB_ID=mine"), nameless);
        }
        for (String named :
                List.of(LAUNCH + " P2PCOMM_RUN_ID=5f", TORCHRUN + " TORCHELASTIC_RUN_ID=5f", MPIRUN, SRUN)) {
            assertEquals(Job.Growth.POSSIBLE, growth(named), named);
        }
        assertEquals(Job.Growth.NO_JOB, growth(BATCH));
    }

    @Test
    void hydraIsAskedForTheSizeUnderPmiPort() throws Exception {
        String variables;
        try (ServerSocket proxy = new ServerSocket(Ports.reserve(), 1, InetAddress.getLoopbackAddress())) {
            variables = "PMI_ID=1 MPI_LOCALRANKID=1 MPI_LOCALNRANKS=3 PMI_PORT=node:" + proxy.getLocalPort();
            FutureTask<String> heard = new FutureTask<>(() -> {
                try (Socket rank = proxy.accept()) {
                    String answers = "cmd=initack\ncmd=set size=3\ncmd=set rank=1\ncmd=set debug=0\ncmd=finalize_ack\n";
                    rank.getOutputStream().write(answers.getBytes(US_ASCII));
                    return new String(rank.getInputStream().readAllBytes(), US_ASCII);
                }
            });
            Thread.ofPlatform().daemon().start(heard);
            assertEquals(List.of(1, 3, 1), place(variables));
            assertEquals("cmd=initack pmiid=1\ncmd=finalize\n", heard.get());
        }
        assertMentions(assertThrows(IllegalArgumentException.class, () -> place(variables)), "PMI_PORT", "-pmi-port");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            slurm_script          | SLURM_GTIDS=0,1,2,3,4,5                                  | true
            slurmstepd: [9.batch] | SLURM_GTIDS=0,1,2,3,4,5                                  | true
            slurmstepd: [9.0]     | SLURM_NTASKS=1                                           | false
            hidden                | SLURM_GTIDS=0,1,2,3,4,5                                  | false
            hidden                | SLURM_GTIDS=0                                            | true
            hidden                | SLURM_GTIDS=0 SLURM_STEP_TASKS_PER_NODE=3(x2)            | true
            hidden                | SLURM_GTIDS=0 SLURM_STEP_TASKS_PER_NODE=1(x6)            | false
            hidden                | SLURM_GTIDS=0 SLURM_STEP_TASKS_PER_NODE=5,1              | false
            hidden                | SLURM_NTASKS=1 SLURM_STEP_TASKS_PER_NODE=1(x6)           | true
            hidden                | SLURM_NTASKS=1 SLURM_PROCID=1                            | false
            """)
    void aBatchScriptThatWasSubmittedFromAStepIsNoTaskOfIt(String parent, String more, boolean inherited) {
        assertEquals(
                inherited,
                SlurmStep.isInherited(
                        variables(SRUN, "SLURM_PROCID=0", more),
                        () -> List.of(new AncestorProcess(20, parent, Map.of()))));
    }

    @Test
    void aBatchScriptWithAStepsVariablesIsAWorldOfOne() {
        assertEquals(List.of(0, 1, 0), place(SRUN, "SLURM_PROCID=0 SLURM_LOCALID=0 SLURM_GTIDS=0"));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            n[01-04,07]           | n01
            n[7,10-12],m[1-2]     | n7
            login,n[01-04]        | login
            r[1-2]n[03,05]-ib,x   | r1n03-ib
            solo                  | solo
            """)
    void theFirstNodeIsFound(String list, String first) {
        assertEquals(first, SlurmStep.firstNode(list));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            P2PCOMM_SELF=a:1                          | P2PCOMM_PEERS is not set
            P2PCOMM_WORLD_SIZE=2                      | P2PCOMM_RANK is not set
            P2PCOMM_RANK=0 P2PCOMM_WORLD_SIZE=2       | P2PCOMM_RENDEZVOUS
            P2PCOMM_RANK=one P2PCOMM_WORLD_SIZE=2     | P2PCOMM_RANK=one
            RANK=2 WORLD_SIZE=2 MASTER_ADDR=h         | RANK and WORLD_SIZE: rank 2 is not in a world of 2
            RANK=0 WORLD_SIZE=2048 MASTER_ADDR=h      | 1024
            """)
    void aBrokenEnvironmentSaysWhatIsWrong(String assignments, String cause) {
        assertMentions(assertThrows(IllegalArgumentException.class, () -> place(assignments)), cause);
    }
}
