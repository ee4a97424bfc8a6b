package io.p2pcomm.internal.bootstrap.config;

import static io.p2pcomm.internal.bootstrap.Joiner.assertMentions;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.p2pcomm.CommOptions;
import io.p2pcomm.internal.bootstrap.Job;
import io.p2pcomm.internal.bootstrap.mesh.Mesh;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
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
                launcher.id(variables(ALL.get(launcher)), true, List::of),
                launcher.id(variables(ALL.get(launcher), change), true, List::of))));
        BiFunction<Integer, Integer, String> hydra = (wrapper, proxy) -> LauncherKind.HYDRA.id(
                variables(MPIEXEC),
                true,
                () -> List.of(
                        new AncestorProcess(wrapper, "sh", environment(MPIEXEC)),
                        new AncestorProcess(proxy, "hydra_pmi_proxy", Map.of())));
        assertEquals(hydra.apply(31, 20), hydra.apply(32, 20));
        assertNotEquals(hydra.apply(31, 20), hydra.apply(31, 21));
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
        assertEquals(first, SlurmNodeList.first(list));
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
