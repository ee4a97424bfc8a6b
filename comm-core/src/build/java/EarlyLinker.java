import static java.lang.classfile.ClassFile.ACC_PRIVATE;
import static java.lang.classfile.ClassFile.ACC_STATIC;
import static java.lang.classfile.ClassFile.ACC_SYNTHETIC;

import java.lang.classfile.Attributes;
import java.lang.classfile.ClassBuilder;
import java.lang.classfile.ClassFile;
import java.lang.classfile.ClassModel;
import java.lang.classfile.CodeBuilder;
import java.lang.classfile.CodeElement;
import java.lang.classfile.CodeTransform;
import java.lang.classfile.Label;
import java.lang.classfile.instruction.InvokeDynamicInstruction;
import java.lang.constant.ClassDesc;
import java.lang.constant.ConstantDesc;
import java.lang.reflect.AccessFlag;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.NullMarked;

/**
 * Replaces one class's lambdas and switches on types with ordinary calls. The JVM would generate a class for each of them
 * when it is first reached, which takes a third of the time that a rank needs to join.
 */
@NullMarked
final class EarlyLinker implements CodeTransform {
    private final ClassModel model;
    private final ClassDesc owner;
    private final ClassFile classFiles;
    private final Map<ClassDesc, byte[]> lambdas = new LinkedHashMap<>();
    private final List<InvokeDynamicInstruction> switches = new ArrayList<>();

    EarlyLinker(ClassModel model, ClassFile classFiles) {
        this.model = model;
        this.owner = model.thisClass().asSymbol();
        this.classFiles = classFiles;
    }

    boolean hasWork() {
        return model.methods().stream()
                .flatMap(method -> method.code().stream())
                .flatMap(code -> code.elementStream())
                .anyMatch(element ->
                        element instanceof InvokeDynamicInstruction site && (isLambda(site) || isSwitch(site)));
    }

    ClassDesc nestHost() {
        return model.findAttribute(Attributes.nestHost())
                .map(attribute -> attribute.nestHost().asSymbol())
                .orElse(owner);
    }

    /** The classes that the transformed code needs. */
    Map<ClassDesc, byte[]> lambdas() {
        return lambdas;
    }

    @Override
    public void accept(CodeBuilder code, CodeElement element) {
        if (element instanceof InvokeDynamicInstruction site && isLambda(site)) {
            ClassDesc name = owner.nested("$Lambda" + lambdas.size());
            lambdas.put(name, new LambdaClass(name, site).build(classFiles, model.majorVersion(), nestHost()));
            code.invokestatic(name, LambdaClass.FACTORY, site.typeSymbol());
        } else if (element instanceof InvokeDynamicInstruction site && isSwitch(site)) {
            code.invokestatic(
                    owner,
                    switchName(switches.size()),
                    site.typeSymbol(),
                    model.flags().has(AccessFlag.INTERFACE));
            switches.add(site);
        } else {
            code.with(element);
        }
    }

    /** Adds the methods that the transformed code needs. */
    void addHelpers(ClassBuilder builder) {
        for (int i = 0; i < switches.size(); i++) {
            InvokeDynamicInstruction site = switches.get(i);
            builder.withMethodBody(
                    switchName(i),
                    site.typeSymbol(),
                    ACC_PRIVATE | ACC_STATIC | ACC_SYNTHETIC,
                    code -> findCase(code, site.bootstrapArgs()));
        }
    }

    /** As {@code SwitchBootstraps.typeSwitch}: the first label from a given one on that fits a value, or -1 for null. */
    private static void findCase(CodeBuilder code, List<ConstantDesc> labels) {
        Label present = code.newLabel();
        code.aload(0).ifnonnull(present).iconst_m1().ireturn().labelBinding(present);
        for (int i = 0; i < labels.size(); i++) {
            Label next = code.newLabel();
            code.iload(1).loadConstant(i).if_icmpgt(next);
            code.aload(0).instanceOf((ClassDesc) labels.get(i)).ifeq(next);
            code.loadConstant(i).ireturn().labelBinding(next);
        }
        code.loadConstant(labels.size()).ireturn();
    }

    private static String switchName(int index) {
        return "typeSwitch$" + index;
    }

    private static boolean isLambda(InvokeDynamicInstruction site) {
        return site.bootstrapMethod().methodName().equals("metafactory");
    }

    private static boolean isSwitch(InvokeDynamicInstruction site) {
        return site.bootstrapMethod().methodName().equals("typeSwitch")
                && site.bootstrapArgs().stream()
                        .allMatch(label -> label instanceof ClassDesc type && !type.isPrimitive());
    }
}
