package io.p2pcomm;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.fields;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static org.junit.jupiter.api.Assertions.assertNull;

import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.domain.JavaModifier;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import com.tngtech.archunit.library.GeneralCodingRules;
import com.tngtech.archunit.library.dependencies.SlicesRuleDefinition;
import io.p2pcomm.internal.api.Internals;
import io.p2pcomm.internal.memory.Copier;
import io.p2pcomm.internal.memory.Words;
import io.p2pcomm.internal.transport.Link;
import java.lang.invoke.VarHandle;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class ArchitectureTest {
    private static final List<String> LAYERS_FROM_THE_TOP = List.of(
            "wiring",
            "launcher",
            "bootstrap",
            "engine",
            "status",
            "trace",
            "collective",
            "schedule",
            "message",
            "transport",
            "device",
            "reduce",
            "memory",
            "os");

    private static final JavaClasses LIBRARY = new ClassFileImporter()
            .withImportOption(ImportOption.Predefined.DO_NOT_INCLUDE_TESTS)
            .importPackages("io.p2pcomm");

    @Test
    void importsPointDown() {
        List<String> above = new ArrayList<>(List.of("io.p2pcomm.internal.api"));
        for (String layer : LAYERS_FROM_THE_TOP) {
            String packages = "io.p2pcomm.internal." + layer + "..";
            noClasses()
                    .that()
                    .resideInAPackage(packages)
                    .should()
                    .dependOnClassesThat()
                    .resideInAnyPackage(above.toArray(new String[0]))
                    .check(LIBRARY);
            above.add(packages);
        }
    }

    @Test
    void onlyTheTcpPackageKnowsNetty() {
        noClasses()
                .that()
                .resideOutsideOfPackage("..transport.tcp")
                .should()
                .dependOnClassesThat()
                .resideInAPackage("io.netty..")
                .check(LIBRARY);
    }

    @Test
    void theLibraryNeitherPrintsNorExitsNorKeepsStaticState() {
        GeneralCodingRules.NO_CLASSES_SHOULD_ACCESS_STANDARD_STREAMS.check(LIBRARY);
        noClasses().should().callMethod(System.class, "exit", int.class).check(LIBRARY);
        fields().that()
                .areStatic()
                .and()
                .doNotHaveModifier(JavaModifier.SYNTHETIC)
                .should()
                .beFinal()
                .check(LIBRARY);
    }

    /** No test on x86-64 shows a missing fence, so a reader has to be able to find them all. */
    @Test
    void onlyWordsOrdersAccessesToSharedMemory() {
        noClasses()
                .that()
                // Copier's fence is for its clock, and Internals reaches a private field.
                .doNotBelongToAnyOf(Words.class, Copier.class, Internals.class)
                .should()
                .dependOnClassesThat()
                .belongToAnyOf(VarHandle.class)
                .check(LIBRARY);
    }

    @Test
    void noPackagesFormACycle() {
        SlicesRuleDefinition.slices()
                .matching("io.p2pcomm.internal.(**)")
                .should()
                .beFreeOfCycles()
                .check(LIBRARY);
    }

    @Test
    void noSimpleNameIsUsedTwice() {
        Map<String, String> byName = new HashMap<>();
        for (JavaClass type : LIBRARY) {
            if (!type.isAnonymousClass()
                    && !type.getModifiers().contains(JavaModifier.SYNTHETIC)
                    && !type.getSimpleName().matches("package-info|module-info|")) {
                assertNull(byName.put(type.getSimpleName(), type.getName()), type.getName());
            }
        }
    }

    @Test
    void nobodyAboveWiringKnowsAKindOfLink() {
        noClasses()
                .that()
                .resideInAnyPackage("..internal.engine..", "..internal.message..")
                .should()
                .dependOnClassesThat(JavaClass.Predicates.implement(Link.class))
                .check(LIBRARY);
    }

    @Test
    void oneClassTouchesNettysInternals() {
        noClasses()
                .that()
                .doNotHaveSimpleName("NettyInternals")
                .should()
                .dependOnClassesThat()
                .haveNameMatching("io.netty.*(internal\\..*|Unsafe|ChannelOutboundBuffer|unix.Errors.*)")
                .check(LIBRARY);
    }
}
