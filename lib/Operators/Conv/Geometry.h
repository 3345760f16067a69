//===- Geometry.h - The sizes and layouts of a convolution ----------------===//
//
// On their logical axes, the tensors are x[G,N,C,input...], w[G,K,C,filter...]
// and y[G,N,K,output...], where C and K count the channels of one group.
//
//===----------------------------------------------------------------------===//

#pragma once

#include "lib/Operators/Common/Problem/ProductProblem.h"
#include "lib/Operators/Common/Problem/SpatialAxes.h"

namespace ckc {

/// The last two have the groups outermost, and then the images.
enum class ImageLayout : uint8_t {
  ChannelsFirst,
  ChannelsLast,
  GroupsThenChannelsLast,
  GroupsThenChannelsFirst
};
enum class FilterLayout : uint8_t { Kcyx, Kyxc, Yxck };

/// What the forward convolution and its gradients share.
class ConvGeometry : public ProductProblem {
public:
  /// `c` and `k` count the channels of all groups.
  Size n = 1, c, k, groups = 1;
  /// One to three, slowest first. Their parameters end in `_d`, `_h`, `_w`.
  std::vector<SpatialAxis> spatial;
  ImageLayout layout = ImageLayout::ChannelsFirst;
  ImageLayout outLayout = ImageLayout::ChannelsFirst;
  FilterLayout filterLayout = FilterLayout::Kcyx;

  void check(Conditions &conditions) const override;
  double flop() const override;

protected:
  void describeGeometry(FlagList &flags);
  static void drawGeometry(RandomFlags &random);

  std::vector<reference::Window> windows() const;

  /// Tensors with the shape and the layout of x, of w, and of y.
  TensorSpec likeInput(std::string name, DataType type, TensorRole role) const;
  TensorSpec likeFilter(std::string name, DataType type, TensorRole role) const;
  TensorSpec likeOutput(std::string name, DataType type, TensorRole role) const;

private:
  FileAxes aroundSpatial(FileAxes before, const FileAxes &after) const;
  FileAxes imageAxes(ImageLayout order) const;
};

} // namespace ckc
