import static java.lang.classfile.ClassFile.ACC_FINAL;
import static java.lang.classfile.ClassFile.ACC_PRIVATE;
import static java.lang.classfile.ClassFile.ACC_PUBLIC;
import static java.lang.classfile.ClassFile.ACC_STATIC;
import static java.lang.classfile.ClassFile.ACC_SUPER;
import static java.lang.classfile.ClassFile.ACC_SYNTHETIC;
import static java.lang.constant.ConstantDescs.CD_Number;
import static java.lang.constant.ConstantDescs.CD_Object;
import static java.lang.constant.ConstantDescs.CD_boolean;
import static java.lang.constant.ConstantDescs.CD_char;
import static java.lang.constant.ConstantDescs.CD_void;
import static java.lang.constant.ConstantDescs.INIT_NAME;
import static java.lang.constant.ConstantDescs.MTD_void;

import java.lang.classfile.ClassFile;
import java.lang.classfile.CodeBuilder;
import java.lang.classfile.Label;
import java.lang.classfile.TypeKind;
import java.lang.classfile.attribute.NestHostAttribute;
import java.lang.classfile.instruction.InvokeDynamicInstruction;
import java.lang.constant.ClassDesc;
import java.lang.constant.DirectMethodHandleDesc;
import java.lang.constant.MethodTypeDesc;
import java.lang.invoke.MethodType;
import java.util.List;
import org.jspecify.annotations.NullMarked;

/** The class that {@code LambdaMetafactory} would make for one lambda or method reference. */
@NullMarked
final class LambdaClass {
    /** The static method that takes the captured values, and returns an instance. */
    static final String FACTORY = "of";

    private static final String ONLY = "only";

    private final ClassDesc name;
    private final String methodName;
    private final MethodTypeDesc factoryType;
    private final List<ClassDesc> captured;
    private final MethodTypeDesc erasedType;
    private final DirectMethodHandleDesc body;
    private final MethodTypeDesc actualType;

    LambdaClass(ClassDesc name, InvokeDynamicInstruction site) {
        this.name = name;
        this.methodName = site.name().stringValue();
        this.factoryType = site.typeSymbol();
        this.captured = factoryType.parameterList();
        this.erasedType = (MethodTypeDesc) site.bootstrapArgs().get(0);
        this.body = (DirectMethodHandleDesc) site.bootstrapArgs().get(1);
        this.actualType = (MethodTypeDesc) site.bootstrapArgs().get(2);
    }

    byte[] build(ClassFile classFiles, int version, ClassDesc nestHost) {
        return classFiles.build(name, builder -> {
            builder.withVersion(version, 0)
                    .withFlags(ACC_FINAL | ACC_SUPER | ACC_SYNTHETIC)
                    .withInterfaceSymbols(factoryType.returnType())
                    .with(NestHostAttribute.of(nestHost))
                    .withMethodBody(INIT_NAME, constructorType(), ACC_PRIVATE, this::construct)
                    .withMethodBody(FACTORY, factoryType, ACC_STATIC, captured.isEmpty() ? this::share : this::create)
                    .withMethodBody(methodName, erasedType, ACC_PUBLIC, this::callBody);
            for (int i = 0; i < captured.size(); i++) {
                builder.withField(field(i), captured.get(i), ACC_PRIVATE | ACC_FINAL);
            }
            if (captured.isEmpty()) {
                builder.withField(ONLY, name, ACC_PRIVATE | ACC_STATIC | ACC_SYNTHETIC);
            }
        });
    }

    private MethodTypeDesc constructorType() {
        return factoryType.changeReturnType(CD_void);
    }

    private static String field(int index) {
        return "captured" + index;
    }

    private void construct(CodeBuilder code) {
        code.aload(0).invokespecial(CD_Object, INIT_NAME, MTD_void);
        for (int i = 0; i < captured.size(); i++) {
            code.aload(0).loadLocal(TypeKind.from(captured.get(i)), code.parameterSlot(i));
            code.putfield(name, field(i), captured.get(i));
        }
        code.return_();
    }

    private void create(CodeBuilder code) {
        code.new_(name).dup();
        for (int i = 0; i < captured.size(); i++) {
            code.loadLocal(TypeKind.from(captured.get(i)), code.parameterSlot(i));
        }
        code.invokespecial(name, INIT_NAME, constructorType()).areturn();
    }

    /** Not by a class initialiser, which a full heap would break for good. Threads that race make equal instances. */
    private void share(CodeBuilder code) {
        Label made = code.newLabel();
        code.getstatic(name, ONLY, name).dup().ifnonnull(made).pop();
        code.new_(name).dup().invokespecial(name, INIT_NAME, MTD_void).dup().putstatic(name, ONLY, name);
        code.labelBinding(made).areturn();
    }

    private void callBody(CodeBuilder code) {
        MethodTypeDesc invoked = body.invocationType();
        if (body.kind() == DirectMethodHandleDesc.Kind.CONSTRUCTOR) {
            code.new_(body.owner()).dup();
        }
        for (int i = 0; i < captured.size(); i++) {
            code.aload(0).getfield(name, field(i), captured.get(i));
        }
        for (int i = 0; i < erasedType.parameterCount(); i++) {
            code.loadLocal(TypeKind.from(erasedType.parameterType(i)), code.parameterSlot(i));
            convert(code, erasedType.parameterType(i), actualType.parameterType(i));
            convert(code, actualType.parameterType(i), invoked.parameterType(captured.size() + i));
        }
        MethodTypeDesc declared = MethodTypeDesc.ofDescriptor(body.lookupDescriptor());
        switch (body.kind()) {
            case STATIC, INTERFACE_STATIC ->
                code.invokestatic(body.owner(), body.methodName(), declared, body.isOwnerInterface());
            case VIRTUAL -> code.invokevirtual(body.owner(), body.methodName(), declared);
            case INTERFACE_VIRTUAL -> code.invokeinterface(body.owner(), body.methodName(), declared);
            case CONSTRUCTOR -> code.invokespecial(body.owner(), INIT_NAME, declared);
            default -> throw new IllegalArgumentException("cannot link " + name + " to " + body);
        }
        if (!erasedType.returnType().equals(CD_void)) {
            convert(code, invoked.returnType(), actualType.returnType());
        }
        code.return_(TypeKind.from(erasedType.returnType()));
    }

    /** Casts, boxes, unboxes or widens the value on the stack. */
    private static void convert(CodeBuilder code, ClassDesc from, ClassDesc to) {
        if (from.equals(to)) {
            return;
        }
        if (from.isPrimitive() && to.isPrimitive()) {
            code.conversion(TypeKind.from(from), TypeKind.from(to));
        } else if (from.isPrimitive()) {
            code.invokestatic(box(from), "valueOf", MethodTypeDesc.of(box(from), from));
        } else if (to.isPrimitive()) {
            // An Integer may be wanted as a long.
            ClassDesc holder = to.equals(CD_boolean) || to.equals(CD_char) ? box(to) : CD_Number;
            code.checkcast(holder).invokevirtual(holder, to.displayName() + "Value", MethodTypeDesc.of(to));
        } else if (!to.equals(CD_Object)) {
            code.checkcast(to);
        }
    }

    private static ClassDesc box(ClassDesc primitive) {
        Class<?> type = Class.forPrimitiveName(primitive.displayName());
        return MethodType.methodType(type)
                .wrap()
                .returnType()
                .describeConstable()
                .orElseThrow();
    }
}
