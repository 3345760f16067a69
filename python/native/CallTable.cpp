//===- CallTable.cpp - Calls on PyTorch's tensors that run no Python ------===//
//
// A `CallTable` is called like a function. It describes its arguments as a
// string of bytes, looks that up, and launches what it finds. Only for a new
// description does it call Python, which compiles and checks.
//
// Tensors are read through their Python methods, which PyTorch implements in
// C++. So this module links no PyTorch, and serves all its versions.
//
//===----------------------------------------------------------------------===//

#include "CallTable.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <unordered_map>

namespace nb = nanobind;

namespace ckc::python {
namespace {

/// Python finds an attribute fastest by an interned name.
struct Names {
  static const Names &get() {
    static const Names names;
    return names;
  }
  nb::handle address = PyUnicode_InternFromString("data_ptr"),
             device = PyUnicode_InternFromString("get_device"),
             dtype = PyUnicode_InternFromString("dtype"),
             keys = PyUnicode_InternFromString("raw_repr"),
             needsGradient = PyUnicode_InternFromString("requires_grad"),
             shape = PyUnicode_InternFromString("shape"),
             strides = PyUnicode_InternFromString("stride");
};

int64_t addressOf(nb::handle tensor) {
  return nb::cast<int64_t>(tensor.attr(Names::get().address)());
}

/// A launch that lacks only the addresses of its tensors.
struct PreparedCall {
  /// Null if there is nothing to compute.
  std::shared_ptr<Launcher> launcher;
  std::vector<Argument> values;
  /// For each pointer, its index in `values` and the tensor's number. The
  /// arguments' tensors come first, and then the results.
  std::vector<std::pair<size_t, size_t>> tensors;
  /// Each makes one result.
  std::vector<nb::object> allocators;
  /// These make the workspace, and give the current stream. Both are None for
  /// tensors on the host, and the first if no workspace is needed.
  nb::object workspace, stream;

  /// Returns the only result, or else None.
  nb::object run(std::vector<int64_t> addresses) const {
    nb::object result = nb::none();
    for (const nb::object &allocate : allocators)
      addresses.push_back(addressOf(result = allocate()));
    if (!launcher)
      return result;
    std::vector<Argument> filled = values;
    for (auto [index, tensor] : tensors)
      filled[index] = addresses.at(tensor);
    if (stream.is_none()) {
      nb::gil_scoped_release release;
      launcher->runOnHostMemory(filled);
      return result;
    }
    // The workspace is freed on return: PyTorch reuses its memory only for
    // later work on the stream.
    nb::object memory = workspace.is_none() ? workspace : workspace();
    DevicePtr address = memory.is_none() ? 0 : addressOf(memory);
    auto queue = nb::cast<uintptr_t>(stream());
    nb::gil_scoped_release release;
    launcher->launch(filled, address, queue);
    return result;
  }
};

/// All about a call that selects its launch, and its tensors' addresses.
class Description {
public:
  Description(const std::vector<nb::object> &tensorTypes, bool readsLayouts)
      : tensorTypes(tensorTypes), readsLayouts(readsLayouts) {
    key.reserve(512);
  }

  /// Throws for what it cannot describe, such as a tensor with no memory.
  void add(nb::handle x) {
    nb::handle type = x.type();
    append(type.ptr());
    if (tensorTypes.empty() ||
        std::ranges::any_of(tensorTypes,
                            [&](auto &each) { return each.is(type); })) {
      addTensor(x);
    } else if (PyLong_Check(x.ptr())) {
      append(nb::cast<int64_t>(nb::int_(x)));
    } else if (PyFloat_Check(x.ptr())) {
      append(nb::cast<double>(x));
    } else if (PyUnicode_Check(x.ptr())) {
      addText(x);
    } else if (PyList_Check(x.ptr()) || PyTuple_Check(x.ptr())) {
      append(nb::len(x));
      for (nb::handle item : x)
        add(item);
    } else if (!x.is_none()) {
      // The keys of PyTorch's dispatcher.
      append(nb::cast<uint64_t>(x.attr(Names::get().keys)()));
    }
  }

  void addText(nb::handle x) {
    append(nb::len(x));
    key += nb::borrow<nb::str>(x).c_str();
  }

  /// The caller keeps `x` alive for as long as the key is in use.
  void addIdentity(nb::handle x) { append(x.ptr()); }

  std::string key;
  std::vector<int64_t> addresses;

private:
  template <typename T>
  void append(T value) {
    key.append(reinterpret_cast<const char *>(&value), sizeof(T));
  }

  void addTensor(nb::handle x) {
    constexpr int64_t kFullAlignment = 16;
    const Names &names = Names::get();
    addresses.push_back(addressOf(x));
    append(addresses.back() ? addresses.back() % kFullAlignment : -1);
    if (!readsLayouts)
      return;
    // There is one object for each of PyTorch's types, as for each bool.
    addIdentity(x.attr(names.dtype));
    addIdentity(x.attr(names.needsGradient));
    append(nb::cast<int>(x.attr(names.device)()));
    for (const nb::object &list : {nb::object(x.attr(names.shape)),
                                   nb::object(x.attr(names.strides)())}) {
      Py_ssize_t rank = PyTuple_Size(list.ptr());
      append(rank);
      for (Py_ssize_t axis = 0; axis < rank; ++axis)
        append(
            nb::cast<int64_t>(nb::handle(PyTuple_GetItem(list.ptr(), axis))));
    }
  }

  const std::vector<nb::object> &tensorTypes;
  bool readsLayouts;
};

/// Only a thread that holds the GIL touches the table.
struct CallTable {
  /// Takes a call's arguments. Returns a `PreparedCall` that serves all calls
  /// of that description, or else makes the call and returns its result.
  nb::object prepare;
  /// Functions for the state on which a launch also depends. Their results are
  /// compared by identity, unless they are strings.
  std::vector<nb::object> context;
  /// If there are none, every argument is a tensor.
  std::vector<nb::object> tensorTypes;
  /// If false, the caller vouches that only the tensors' addresses change.
  bool readsLayouts;

  struct Entry {
    nb::object call;
    std::vector<nb::object> state;
  };
  std::unordered_map<std::string, Entry> entries = {};

  nb::object operator()(const nb::args &arguments) {
    Description description(tensorTypes, readsLayouts);
    std::vector<nb::object> state;
    state.reserve(context.size());
    for (const nb::object &function : context)
      if (nb::object value = function(); PyUnicode_Check(value.ptr()))
        description.addText(value);
      else
        description.addIdentity(state.emplace_back(value));
    bool isDescribed = describe(description, arguments);
    auto found = isDescribed ? entries.find(description.key) : entries.end();
    bool isKnown = found != entries.end();
    nb::object call = isKnown ? found->second.call : prepare(*arguments);
    if (!nb::isinstance<PreparedCall>(call))
      return call;
    if (!isDescribed)
      throw nb::type_error("a call was prepared for tensors of unknown kinds");
    if (!isKnown) {
      constexpr size_t kMostEntries = 4096;
      if (entries.size() >= kMostEntries)
        entries.clear();
      entries.insert({description.key, {call, std::move(state)}});
    }
    return nb::cast<const PreparedCall &>(call).run(
        std::move(description.addresses));
  }

  static bool describe(Description &description, const nb::args &arguments) {
    try {
      for (nb::handle argument : arguments)
        description.add(argument);
      return true;
    } catch (const nb::python_error &) {
      return false;
    } catch (const nb::cast_error &) {
      return false;
    }
  }
};

} // namespace

void bindCallTable(nb::module_ &module) {
  using Objects = std::vector<nb::object>;
  nb::class_<PreparedCall>(module, "PreparedCall")
      .def(nb::init<std::shared_ptr<Launcher>, std::vector<Argument>,
                    std::vector<std::pair<size_t, size_t>>, Objects, nb::object,
                    nb::object>(),
           nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
           nb::arg().none());
  nb::class_<CallTable>(module, "CallTable")
      .def(nb::init<nb::object, Objects, Objects, bool>())
      .def("__call__", &CallTable::operator());
}

} // namespace ckc::python
