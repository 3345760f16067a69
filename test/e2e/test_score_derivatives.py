"""The derivative of each op in a score's fusion, against the interpreter's differences."""

import pytest

from tools import refusal, verify

#: Each computes %y from the score %x, which stays within (-1, 1), and a bias %b within (1/4, 3/4).
UNARY = "absf asin acos asinh atan atanh cos cosh erf erfc exp exp2 expm1 floor log1p"
UNARY += " sin sinh tan tanh"
POSITIVE = "acosh cbrt log log2 log10 rsqrt sqrt"
BINARY = "addf subf mulf divf maximumf minimumf maxnumf minnumf"
BODIES = {
    **{name: f"%y = math.{name} %x : f32" for name in UNARY.split()},
    **{n: f"%p = arith.addf %x, %two : f32\n%y = math.{n} %p : f32" for n in POSITIVE.split()},
    **{name: f"%y = arith.{name} %x, %b : f32" for name in BINARY.split()},
    "negf": "%y = arith.negf %x : f32",
    "remf": "%p = arith.addf %x, %two : f32\n%y = arith.remf %p, %b : f32",
    "atan2": "%y = math.atan2 %x, %b : f32",
    "copysign": "%y = math.copysign %b, %x : f32",
    "powf": "%y = math.powf %b, %x : f32",
    "fma": "%y = math.fma %x, %b, %x : f32",
    "clampf": "%low = arith.negf %b : f32\n%y = math.clampf %x to [%low, %b] : f32",
    # The logarithm is NaN wherever it is not selected.
    "select": "%l = math.log %x : f32\n%is = arith.cmpf ogt, %x, %b : f32\n"
    "%y = arith.select %is, %l, %x : f32",
    "maxnumf_of_nan": "%l = math.log %x : f32\n%y = arith.maxnumf %x, %l : f32",
    # Slopes, or values on the way, are infinite.
    "sqrt_of_relu": "%r = arith.maximumf %x, %zero : f32\n%y = math.sqrt %r : f32",
    "powf_of_relu": "%r = arith.maximumf %x, %zero : f32\n%y = math.powf %r, %b : f32",
    "steep_sigmoid": "%c = arith.constant -400.0 : f32\n%m = arith.mulf %x, %c : f32\n"
    "%e = math.exp %m : f32\n%d = arith.addf %e, %two : f32\n%y = arith.divf %b, %d : f32",
    "truncf": "%h = arith.truncf %x : f32 to bf16\n%y = arith.extf %h : bf16 to f32",
}
#: Remainders and signs jump, so differences say nothing near there. Their data keeps away.
DATA = {
    "remf": "--init q=uniform:0,0.1 --init k=uniform:0,0.1 --init bias=uniform:0.55,0.6",
    "copysign": "--init q=uniform:0.2,1 --init k=uniform:-1,-0.2",
    **dict.fromkeys(
        ["sqrt_of_relu", "powf_of_relu", "steep_sigmoid"],
        "--init q=uniform:0.5,1 --init k=uniform:-1,-0.5",
    ),
    "floor": "--init q=uniform:0.2,1 --init k=uniform:0.2,1",
}


def program(body, gradient="2x2x8x8"):
    views = dict.fromkeys(["q", "k", "v", "o", "do", "dq", "dk", "dv"], "2x2x8x4")
    views |= {"lse": "2x2x8", "bias": "2x2x8x8", "dbias": gradient}

    def types(names):
        return ", ".join(f"!tile.view<{views[name]}xf32>" for name in names.split())

    lines = [
        f"%{name}_ = tile.view %{name} sizes [{shape.replace('x', ', ')}] : {types(name)}"
        for name, shape in views.items()
    ]
    return f"""
tile.func @gradient({", ".join(f"%{name}: !tile.ptr<f32>" for name in views)}) {{
  {" ".join(lines)}
  %scale = arith.constant 0.2 : f32
  %two = arith.constant 2.0 : f32
  %zero = arith.constant 0.0 : f32
  ck.attention_bwd %q_, %k_, %v_, %o_, %lse_, %do_ into %dq_, %dk_, %dv_ scale %scale
      score_gradients(%dbias_ : {types("dbias")})
      : {types("q k v o lse do")} into {types("dq dk dv")}
      score(%bias_ : {types("bias")}) {{
  ^bb0(%x: f32, %b: f32):
    {body}
    ck.yield %y : f32
  }}
}}"""


def check(folder, text, data=""):
    (folder / "gradient.mlir").write_text(text)
    data = data or "--init q=uniform:-1,1 --init k=uniform:-1,1"
    data += "" if "bias=" in data else " --init bias=uniform:0.25,0.75"
    verify(f"{folder / 'gradient.mlir'} --target gfx942 --init lse=constant:2 {data}")


@pytest.mark.parametrize("name", BODIES)
def test_each_op(tmp_path, name):
    check(tmp_path, program(BODIES[name]), DATA.get(name, ""))


@pytest.mark.parametrize("shape", ["1x2x8x8", "2x1x1x8", "2x2x8x1", "1x1x1x1"])
def test_a_gradient_is_summed_along_its_axes_of_one(tmp_path, shape):
    check(tmp_path, program(BODIES["mulf"], shape))


def test_bits_have_no_derivative(tmp_path):
    body = "%i = arith.bitcast %x : f32 to i32\n%y = arith.bitcast %i : i32 to f32"
    (tmp_path / "bits.mlir").write_text(program(body))
    assert "'arith.bitcast' has no derivative" in refusal(str(tmp_path / "bits.mlir"))
