package io.p2pcomm;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.fields;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;

import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.domain.JavaModifier;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import com.tngtech.archunit.library.GeneralCodingRules;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class ArchitectureTest {
    private static final List<String> LAYERS_FROM_THE_TOP = List.of(
            "wiring",
            "bootstrap",
            "engine",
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
}
